// The C++ API's models and custom operators. Include tiercel.hpp for all of it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tiercel/tensor.hpp"

namespace tiercel {
inline namespace v1 {

// What a custom operator sees. It and its tensors are valid until the operator returns.
class OperatorCall {
 public:
  explicit OperatorCall(tiercel_call* call) : call_(call) {}

  size_t input_count() const { return tiercel_call_input_count(call_); }
  size_t output_count() const { return tiercel_call_output_count(call_); }
  // These refer to no tensor if there is no such one.
  Tensor input(size_t index) const { return Tensor::Borrow(tiercel_call_input(call_, index)); }
  Tensor attribute(const std::string& name) const {
    return Tensor::Borrow(tiercel_call_attribute(call_, name.c_str()));
  }
  void* cuda_stream() const { return tiercel_call_cuda_stream(call_); }

  std::vector<std::string> attribute_names() const {
    std::vector<std::string> names;
    while (const char* name = tiercel_call_attribute_name(call_, names.size()))
      names.emplace_back(name);
    return names;
  }

  Tensor MakeOutput(size_t index, const Tensor::Dims& shape) const {
    const tiercel_tensor* output = nullptr;
    ThrowIfError(tiercel_call_make_output(call_, index, static_cast<int32_t>(shape.size()),
                                          shape.data(), &output));
    return Tensor::Borrow(output);
  }

 private:
  tiercel_call* call_;
};

// See tiercel_operator. What a function throws fails the run.
struct CustomOperator {
  std::string name;
  std::function<void(const OperatorCall&)> run_cpu = {};
  std::function<void(const OperatorCall&)> run_cuda = {};
};

// See tiercel_step_info.
struct StepInfo {
  static StepInfo From(const tiercel_step_info& step) {
    return {step.name,         step.op,
            step.kernel,       step.device,
            step.type,         std::vector<int64_t>(step.shape, step.shape + step.rank),
            step.milliseconds, step.first_node,
            step.node_count,   step.is_auxiliary != 0,
            step.operations,   step.bytes};
  }

  std::string name;
  std::string op;
  std::string kernel;
  std::string device;
  tiercel_dtype type;
  std::vector<int64_t> shape;
  double milliseconds;
  uint32_t first_node;
  uint32_t node_count;
  bool is_auxiliary;
  double operations;
  double bytes;
};

// See tiercel_model_options::observe. It must not throw.
using StepObserver = std::function<void(const StepInfo& step, const std::vector<Tensor>& inputs,
                                        const std::vector<Tensor>& outputs)>;

// See tiercel_model_options. Empty and zero mean the default.
struct ModelOptions {
  std::string device = {};
  std::string precision = {};
  int32_t threads = 0;
  bool verify_weights = false;
  const tiercel_allocator* allocator = nullptr;
  size_t host_memory_limit = 0;
  size_t device_memory_limit = 0;
  const tiercel_thread_pool* thread_pool = nullptr;
  std::function<void(tiercel_log_level, const char* message)> log = {};  // It must not throw.
  std::vector<CustomOperator> operators = {};
  bool copy_file = false;
  std::vector<std::string> disabled_kernels = {};
  StepObserver observe = {};
  bool map_file = false;
};

// See tiercel_value_info.
struct ValueInfo {
  std::string name;
  tiercel_dtype type;
  bool has_rank;
  std::vector<int64_t> shape;          // -1 for a dimension that is not fixed.
  std::vector<std::string> dim_names;  // Such a dimension's name, or "".
  std::vector<int64_t> usual_shape;
  std::vector<tiercel_kind> containers;
  tiercel_dtype key_type;
  bool may_be_left_out;
};

// A shared handle to an immutable model, which any number of threads may use.
class Model {
 public:
  // Takes ownership.
  explicit Model(tiercel_model* model) : handle_(model, tiercel_model_free) {}

  // Loads a .tier file. tiercel_convert.hpp also loads source models.
  static Model Load(const std::string& path, const ModelOptions& options = {}) {
    return Open(options, [&](const tiercel_model_options* c_options, tiercel_model** out) {
      return tiercel_model_load(path.c_str(), c_options, out);
    });
  }

  // Loads a part of an open file; a `size` of 0 means up to its end.
  static Model LoadDescriptor(int descriptor, uint64_t offset, uint64_t size,
                              const ModelOptions& options = {}) {
    return Open(options, [&](const tiercel_model_options* c_options, tiercel_model** out) {
      return tiercel_model_load_descriptor(descriptor, offset, size, c_options, out);
    });
  }

  // Holds `data` for as long as it is needed.
  static Model LoadMemory(std::shared_ptr<const void> data, size_t size,
                          const ModelOptions& options = {}) {
    using Owner = std::shared_ptr<const void>;
    return Open(options, [&](const tiercel_model_options* c_options, tiercel_model** out) {
      auto* owner = new Owner(std::move(data));
      const auto release = [](void* context) { delete static_cast<Owner*>(context); };
      return tiercel_model_load_memory(owner->get(), size, release, owner, c_options, out);
    });
  }

  tiercel_model* get() const { return handle_.get(); }
  std::string device() const { return tiercel_model_device(get()); }
  std::string precision() const { return tiercel_model_precision(get()); }
  std::vector<ValueInfo> inputs() const { return Describe(tiercel_model_input); }
  std::vector<ValueInfo> outputs() const { return Describe(tiercel_model_output); }
  size_t host_bytes() const { return tiercel_model_host_bytes(get()); }
  size_t device_bytes() const { return tiercel_model_device_bytes(get()); }

  std::map<std::string, std::string> metadata() const {
    std::map<std::string, std::string> entries;
    for (size_t i = 0; i < tiercel_model_metadata_count(get()); ++i)
      entries[tiercel_model_metadata_key(get(), i)] = tiercel_model_metadata_value(get(), i);
    return entries;
  }

  // A dense tensor that owns uninitialised memory on the model's device.
  Tensor CreateTensor(tiercel_dtype type, const Tensor::Dims& shape) const {
    tiercel_tensor* tensor = nullptr;
    ThrowIfError(tiercel_tensor_create_on_device(get(), type, static_cast<int32_t>(shape.size()),
                                                 shape.data(), &tensor));
    return Tensor(tensor);
  }

  // The same in page-locked host memory: see tiercel_tensor_create_pinned.
  Tensor CreatePinnedTensor(tiercel_dtype type, const Tensor::Dims& shape) const {
    tiercel_tensor* tensor = nullptr;
    ThrowIfError(tiercel_tensor_create_pinned(get(), type, static_cast<int32_t>(shape.size()),
                                              shape.data(), &tensor));
    return Tensor(tensor);
  }

 private:
  template <std::function<void(const OperatorCall&)> CustomOperator::* kRun>
  static tiercel_error* RunOperator(void* context, tiercel_call* call) {
    try {
      (static_cast<CustomOperator*>(context)->*kRun)(OperatorCall(call));
      return nullptr;
    } catch (const Error& error) {
      return tiercel_error_create(error.code(), error.what());
    } catch (const std::exception& error) {
      return tiercel_error_create(TIERCEL_INTERNAL_ERROR, error.what());
    } catch (...) {
      return tiercel_error_create(TIERCEL_INTERNAL_ERROR, "an unknown exception");
    }
  }

  static void Observe(void* context, const tiercel_step_info* step,
                      const tiercel_tensor* const* inputs, size_t input_count,
                      const tiercel_tensor* const* outputs, size_t output_count) noexcept {
    const auto borrow = [](const tiercel_tensor* const* handles, size_t count) {
      std::vector<Tensor> tensors;
      for (size_t i = 0; i < count; ++i) tensors.push_back(Tensor::Borrow(handles[i]));
      return tensors;
    };
    static_cast<ModelOptions*>(context)->observe(StepInfo::From(*step), borrow(inputs, input_count),
                                                 borrow(outputs, output_count));
  }

  // The Model keeps a copy of the options, whose functions the library calls.
  template <typename LoadWith>
  static Model Open(const ModelOptions& given, const LoadWith& load) {
    const auto options = std::make_shared<ModelOptions>(given);
    std::vector<tiercel_operator> operators;
    std::vector<const tiercel_operator*> addresses;
    operators.reserve(given.operators.size());
    for (CustomOperator& op : options->operators) {
      operators.push_back({sizeof(tiercel_operator), op.name.c_str(), &op,
                           op.run_cpu ? RunOperator<&CustomOperator::run_cpu> : nullptr,
                           op.run_cuda ? RunOperator<&CustomOperator::run_cuda> : nullptr});
      addresses.push_back(&operators.back());
    }
    tiercel_model_options c_options = {};
    c_options.struct_size = sizeof(c_options);
    c_options.device = given.device.c_str();
    c_options.precision = given.precision.c_str();
    c_options.threads = given.threads;
    c_options.verify_weights = given.verify_weights;
    c_options.allocator = given.allocator;
    c_options.host_memory_limit = given.host_memory_limit;
    c_options.device_memory_limit = given.device_memory_limit;
    c_options.thread_pool = given.thread_pool;
    if (given.log) {
      c_options.log = [](void* context, tiercel_log_level level, const char* message) {
        static_cast<ModelOptions*>(context)->log(level, message);
      };
      c_options.log_context = options.get();
    }
    c_options.operators = addresses.data();
    c_options.operator_count = addresses.size();
    c_options.copy_file = given.copy_file;
    c_options.map_file = given.map_file;
    std::vector<const char*> disabled;
    for (const std::string& name : given.disabled_kernels) disabled.push_back(name.c_str());
    c_options.disabled_kernels = disabled.data();
    c_options.disabled_kernel_count = disabled.size();
    c_options.observe = given.observe ? Observe : nullptr;
    c_options.observe_context = options.get();
    tiercel_model* handle = nullptr;
    ThrowIfError(load(&c_options, &handle));
    Model model(handle);
    model.options_ = options;
    return model;
  }

  std::vector<ValueInfo> Describe(decltype(tiercel_model_input)* value_at) const {
    std::vector<ValueInfo> values;
    while (const tiercel_value_info* info = value_at(get(), values.size())) {
      const int32_t rank = info->rank < 0 ? 0 : info->rank;
      values.push_back(
          {info->name, info->type, info->rank >= 0,
           std::vector<int64_t>(info->shape, info->shape + rank),
           std::vector<std::string>(info->dim_names, info->dim_names + rank),
           std::vector<int64_t>(info->usual_shape, info->usual_shape + rank),
           std::vector<tiercel_kind>(info->containers, info->containers + info->container_count),
           info->key_type, info->may_be_left_out != 0});
    }
    return values;
  }

  std::shared_ptr<ModelOptions> options_;
  std::shared_ptr<tiercel_model> handle_;
};

}  // namespace v1
}  // namespace tiercel
