// Tiercel's runtime for C++17 and later: owners for the objects of tiercel.h, which states the
// full contracts. Failures are thrown as tiercel::Error.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "tiercel/tiercel.h"

namespace tiercel {
inline namespace v1 {

class Error : public std::runtime_error {
 public:
  Error(tiercel_code code, const std::string& message) : std::runtime_error(message), code_(code) {}
  tiercel_code code() const { return code_; }

 private:
  tiercel_code code_;
};

// Frees the result of a C call, and throws it if it is an error.
inline void ThrowIfError(tiercel_error* error) {
  if (error == nullptr) return;
  const std::unique_ptr<tiercel_error, void (*)(tiercel_error*)> owner(error, tiercel_error_free);
  throw Error(tiercel_error_code(error), tiercel_error_message(error));
}

// The element type that T holds. The 16-bit floating-point types have no C++ counterpart.
template <typename T>
constexpr tiercel_dtype ElementType() {
  using U = std::remove_cv_t<T>;
  static_assert(std::is_arithmetic_v<U> && sizeof(U) <= 8, "not a tensor's element type");
  constexpr bool kSigned = std::is_signed_v<U>;
  if (std::is_same_v<U, bool>) return TIERCEL_BOOL;
  if (std::is_floating_point_v<U>) return sizeof(U) == 4 ? TIERCEL_FLOAT32 : TIERCEL_FLOAT64;
  if (sizeof(U) == 1) return kSigned ? TIERCEL_INT8 : TIERCEL_UINT8;
  if (sizeof(U) == 2) return kSigned ? TIERCEL_INT16 : TIERCEL_UINT16;
  if (sizeof(U) == 4) return kSigned ? TIERCEL_INT32 : TIERCEL_UINT32;
  return kSigned ? TIERCEL_INT64 : TIERCEL_UINT64;
}

// A shared handle: copies refer to the same tensor. A default-constructed one refers to none.
class Tensor {
 public:
  using Dims = std::vector<int64_t>;

  Tensor() = default;
  // Takes ownership.
  explicit Tensor(tiercel_tensor* tensor) : handle_(tensor, tiercel_tensor_free) {}

  // A dense tensor that owns uninitialised host memory.
  static Tensor Create(tiercel_dtype type, const Dims& shape) {
    tiercel_tensor* tensor = nullptr;
    ThrowIfError(tiercel_tensor_create(type, Rank(shape), shape.data(), &tensor));
    return Tensor(tensor);
  }

  // A tensor over the caller's memory, which must outlive its uses. Strides count elements; none
  // means dense and row-major.
  static Tensor Wrap(void* data, tiercel_dtype type, const Dims& shape, const Dims& strides = {},
                     const std::string& device = "cpu") {
    if (!strides.empty() && strides.size() != shape.size()) {
      throw Error(TIERCEL_INVALID_ARGUMENT, "expected " + std::to_string(shape.size()) +
                                                " strides, found " +
                                                std::to_string(strides.size()));
    }
    tiercel_tensor* tensor = nullptr;
    ThrowIfError(tiercel_tensor_wrap(data, type, Rank(shape), shape.data(),
                                     strides.empty() ? nullptr : strides.data(), device.c_str(),
                                     &tensor));
    return Tensor(tensor);
  }

  // A tensor over const data may only be used as an input.
  template <typename T>
  static Tensor Wrap(T* data, const Dims& shape, const Dims& strides = {},
                     const std::string& device = "cpu") {
    return Wrap(const_cast<std::remove_cv_t<T>*>(data), ElementType<T>(), shape, strides, device);
  }

  explicit operator bool() const { return get() != nullptr; }
  tiercel_tensor* get() const { return handle_.get(); }

  tiercel_dtype type() const { return tiercel_tensor_type(get()); }
  Dims shape() const { return CopyDims(tiercel_tensor_shape(get())); }
  Dims strides() const { return CopyDims(tiercel_tensor_strides(get())); }
  size_t element_count() const { return tiercel_tensor_element_count(get()); }
  size_t byte_count() const { return element_count() * tiercel_dtype_size(type()); }
  std::string device() const { return tiercel_tensor_device(get()); }

  void* raw_data() const { return tiercel_tensor_data(get()); }

  // Throws unless the tensor holds elements of type T.
  template <typename T>
  T* data() const {
    if (type() != ElementType<T>()) {
      throw Error(TIERCEL_INVALID_ARGUMENT, std::string("expected a tensor of ") +
                                                tiercel_dtype_name(ElementType<T>()) + ", found " +
                                                tiercel_dtype_name(type()));
    }
    return static_cast<T*>(raw_data());
  }

  // Copy all the elements from or to host memory, wherever the tensor is.
  void Write(const void* source, size_t bytes) const {
    ThrowIfError(tiercel_tensor_write(get(), source, bytes));
  }
  void Read(void* target, size_t bytes) const {
    ThrowIfError(tiercel_tensor_read(get(), target, bytes));
  }

 private:
  static int32_t Rank(const Dims& shape) { return static_cast<int32_t>(shape.size()); }
  Dims CopyDims(const int64_t* dims) const { return {dims, dims + tiercel_tensor_rank(get())}; }

  std::shared_ptr<tiercel_tensor> handle_;
};

struct NamedTensor {
  std::string name;
  Tensor tensor = {};
};
using NamedTensors = std::vector<NamedTensor>;

// See tiercel_model_options. Empty and zero mean the default.
struct ModelOptions {
  std::string device = {};
  std::string precision = {};
  int32_t threads = 0;
  bool verify_weights = false;
  const tiercel_allocator* allocator = nullptr;
  size_t host_memory_limit = 0;
};

struct ValueInfo {
  std::string name;
  tiercel_dtype type;
  bool has_rank;
  std::vector<int64_t> shape;          // -1 for a dimension that is not fixed.
  std::vector<std::string> dim_names;  // Such a dimension's name, or "".
};

// A shared handle to an immutable model, which any number of threads may use.
class Model {
 public:
  // Takes ownership.
  explicit Model(tiercel_model* model) : handle_(model, tiercel_model_free) {}

  // Maps a .tier file. tiercel_convert.hpp also loads source models.
  static Model Load(const std::string& path, const ModelOptions& options = {}) {
    const tiercel_model_options c_options = ToC(options);
    tiercel_model* model = nullptr;
    ThrowIfError(tiercel_model_load(path.c_str(), &c_options, &model));
    return Model(model);
  }

  // Holds `data` for as long as it is needed.
  static Model LoadMemory(std::shared_ptr<const void> data, size_t size,
                          const ModelOptions& options = {}) {
    using Owner = std::shared_ptr<const void>;
    const tiercel_model_options c_options = ToC(options);
    auto* owner = new Owner(std::move(data));
    const auto release = [](void* context) { delete static_cast<Owner*>(context); };
    tiercel_model* model = nullptr;
    ThrowIfError(tiercel_model_load_memory(owner->get(), size, release, owner, &c_options, &model));
    return Model(model);
  }

  tiercel_model* get() const { return handle_.get(); }
  std::string device() const { return tiercel_model_device(get()); }
  std::string precision() const { return tiercel_model_precision(get()); }
  std::vector<ValueInfo> inputs() const { return Describe(tiercel_model_input); }
  std::vector<ValueInfo> outputs() const { return Describe(tiercel_model_output); }

  // A dense tensor that owns uninitialised memory on the model's device.
  Tensor CreateTensor(tiercel_dtype type, const Tensor::Dims& shape) const {
    tiercel_tensor* tensor = nullptr;
    ThrowIfError(tiercel_tensor_create_on_device(get(), type, static_cast<int32_t>(shape.size()),
                                                 shape.data(), &tensor));
    return Tensor(tensor);
  }

 private:
  static tiercel_model_options ToC(const ModelOptions& options) {
    tiercel_model_options result = {};
    result.struct_size = sizeof(result);
    result.device = options.device.empty() ? nullptr : options.device.c_str();
    result.precision = options.precision.empty() ? nullptr : options.precision.c_str();
    result.threads = options.threads;
    result.verify_weights = options.verify_weights;
    result.allocator = options.allocator;
    result.host_memory_limit = options.host_memory_limit;
    return result;
  }

  std::vector<ValueInfo> Describe(decltype(tiercel_model_input)* value_at) const {
    std::vector<ValueInfo> values;
    while (const tiercel_value_info* info = value_at(get(), values.size())) {
      const int32_t rank = info->rank < 0 ? 0 : info->rank;
      values.push_back({info->name, info->type, info->rank >= 0,
                        std::vector<int64_t>(info->shape, info->shape + rank),
                        std::vector<std::string>(info->dim_names, info->dim_names + rank)});
    }
    return values;
  }

  std::shared_ptr<tiercel_model> handle_;
};

// See tiercel_session_options. Zero means the default.
struct SessionOptions {
  int32_t plan_cache_size = 0;
  void* cuda_stream = nullptr;
};

// See tiercel_step_info.
struct StepInfo {
  std::string name;
  std::string op;
  std::string kernel;
  std::string device;
  tiercel_dtype type;
  std::vector<int64_t> shape;
  double milliseconds;
};

// One caller's arena and plans. Use it from one thread at a time.
class Session {
 public:
  explicit Session(Model model, const SessionOptions& options = {}) : model_(std::move(model)) {
    tiercel_session_options c_options = {};
    c_options.struct_size = sizeof(c_options);
    c_options.plan_cache_size = options.plan_cache_size;
    c_options.cuda_stream = options.cuda_stream;
    tiercel_session* session = nullptr;
    ThrowIfError(tiercel_session_create(model_.get(), &c_options, &session));
    handle_.reset(session);
  }

  tiercel_session* get() const { return handle_.get(); }
  const Model& model() const { return model_; }

  // Returns every output in the model's order, in new host tensors.
  NamedTensors Run(const NamedTensors& inputs) {
    NamedTensors outputs;
    Run(inputs, outputs);
    return outputs;
  }

  // Computes the outputs named in `outputs`, or all if it is empty. An entry with no tensor gets a
  // new one on the host. Passing the same list again reuses its tensors and allocates nothing.
  void Run(const NamedTensors& inputs, NamedTensors& outputs) {
    Call(tiercel_session_run, inputs, outputs);
  }

  // Like Run, but on a GPU it may return early. Keep the tensors untouched until Wait.
  void Enqueue(const NamedTensors& inputs, NamedTensors& outputs) {
    Call(tiercel_session_enqueue, inputs, outputs);
  }
  void Wait() { ThrowIfError(tiercel_session_wait(get())); }

  void SetProfiling(bool enabled) { tiercel_session_set_profiling(get(), enabled); }
  size_t arena_bytes() const { return tiercel_session_arena_bytes(get()); }

  // The kernels of the last run, in order.
  std::vector<StepInfo> steps() const {
    std::vector<StepInfo> steps;
    while (const tiercel_step_info* step = tiercel_session_step(get(), steps.size())) {
      steps.push_back({step->name, step->op, step->kernel, step->device, step->type,
                       std::vector<int64_t>(step->shape, step->shape + step->rank),
                       step->milliseconds});
    }
    return steps;
  }

 private:
  // The C API's form of a list. Kept between runs, so that its memory is reused.
  struct Arguments {
    std::vector<const char*> names;
    std::vector<tiercel_tensor*> tensors;

    void Assign(const NamedTensors& list) {
      names.clear();
      tensors.clear();
      for (const NamedTensor& entry : list) {
        names.push_back(entry.name.c_str());
        tensors.push_back(entry.tensor.get());
      }
    }
  };

  struct Free {
    void operator()(tiercel_session* session) const { tiercel_session_free(session); }
  };

  void Call(decltype(tiercel_session_run)* run, const NamedTensors& inputs, NamedTensors& outputs) {
    if (outputs.empty()) {
      for (const ValueInfo& output : model_.outputs()) outputs.push_back({output.name});
    }
    inputs_.Assign(inputs);
    outputs_.Assign(outputs);
    ThrowIfError(run(get(), inputs_.names.data(), inputs_.tensors.data(), inputs.size(),
                     outputs_.names.data(), outputs_.tensors.data(), outputs.size()));
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!outputs[i].tensor) outputs[i].tensor = Tensor(outputs_.tensors[i]);
    }
  }

  Model model_;
  std::unique_ptr<tiercel_session, Free> handle_;
  Arguments inputs_;
  Arguments outputs_;
};

}  // namespace v1
}  // namespace tiercel
