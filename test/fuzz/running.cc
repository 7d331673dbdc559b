#include "test/fuzz/running.h"

#include <cstring>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "dnn/core/elements.h"

namespace tiercel::fuzz {
namespace {

constexpr size_t kMemoryLimit = 8 << 20;
constexpr int64_t kMostInputElements = 1 << 16;
constexpr double kSecondsLimit = 0.25;

template <class T>
using Owner = std::unique_ptr<T, void (*)(T*)>;

// A caller would read all of a result, so the sanitizers should see that too.
void ReadThrough(const tiercel_tensor* tensor) {
  for (size_t i = 0; i < tiercel_tensor_item_count(tensor); ++i) {
    ReadThrough(tiercel_tensor_item(tensor, i));
  }
  const size_t count = tiercel_tensor_element_count(tensor);
  if (tiercel_tensor_kind(tensor) != TIERCEL_TENSOR || count == 0) return;
  const tiercel_dtype type = tiercel_tensor_type(tensor);
  std::string copy(static_cast<const char*>(tiercel_tensor_data(tensor)),
                   count * tiercel_dtype_size(type));
  for (size_t i = 0; type == TIERCEL_STRING && i < count; ++i) {
    copy = static_cast<const char* const*>(tiercel_tensor_data(tensor))[i];
  }
}

template <class Call>
bool SucceedsWithin(int attempts, const Call& call) {
  tiercel_error* error = call();
  while (--attempts > 0 && error != nullptr && tiercel_error_code(error) == TIERCEL_OUT_OF_MEMORY) {
    tiercel_error_free(error);
    error = call();
  }
  return Succeeded(error);
}

class Request {
 public:
  // `size` stands for each free dimension, and varies the values.
  explicit Request(int64_t size) : size_(size) {}

  bool Run(const tiercel_model* model, tiercel_session* session, int attempts) {
    std::vector<const tiercel_tensor*> inputs(tiercel_model_input_count(model));
    for (size_t i = 0; i < inputs.size(); ++i) {
      inputs[i] = MakeValue(*tiercel_model_input(model, i), 0);
      if (inputs[i] == nullptr) return false;
    }
    std::vector<tiercel_tensor*> outputs(tiercel_model_output_count(model));
    const auto run = [&] {
      tiercel_error* error = tiercel_session_run(session, nullptr, inputs.data(), inputs.size(),
                                                 nullptr, outputs.data(), outputs.size());
      // A file may loop for ever, and a busy machine may be slow.
      if (error == nullptr || tiercel_error_code(error) != TIERCEL_TIMED_OUT) return error;
      tiercel_error_free(error);
      return static_cast<tiercel_error*>(nullptr);
    };
    if (!SucceedsWithin(attempts, run)) return false;
    for (tiercel_tensor* output : outputs) {
      if (output != nullptr) ReadThrough(Keep(output));
    }
    return true;
  }

 private:
  const tiercel_tensor* Keep(tiercel_tensor* tensor) {
    return tensors_.emplace_back(tensor, tiercel_tensor_free).get();
  }

  // Small whole numbers, which also serve as indices, axes and sizes. Null if it is too large.
  const tiercel_tensor* MakeTensor(tiercel_dtype type, const std::vector<int64_t>& shape) {
    double count = 1;
    for (const int64_t size : shape) count *= static_cast<double>(size);
    tiercel_tensor* tensor = nullptr;
    if (count > kMostInputElements ||
        !Succeeded(tiercel_tensor_create(type, static_cast<int32_t>(shape.size()), shape.data(),
                                         &tensor))) {
      return nullptr;
    }
    constexpr const char* kWords[] = {"", "a", "Two words", "\xc3\xa9"};
    void* data = tiercel_tensor_data(tensor);
    for (int64_t i = 0; i < static_cast<int64_t>(count); ++i) {
      const int64_t number = (i + std::ssize(tensors_) + 1) % (size_ + 1);
      if (type == TIERCEL_STRING) {
        static_cast<const char**>(data)[i] = kWords[number % std::size(kWords)];
      } else {
        const auto stored = static_cast<DType>(type);
        StoreScalar(data, stored, i, CastScalar({.integer = number}, DType::kInt64, stored));
      }
    }
    return Keep(tensor);
  }

  const tiercel_tensor* MakeValue(const tiercel_value_info& info, int32_t level) {
    if (level == info.container_count) {
      std::vector<int64_t> shape(info.rank < 0 ? 1 : info.rank, size_);
      for (int32_t axis = 0; axis < info.rank; ++axis) {
        if (info.usual_shape[axis] >= 0) shape[axis] = info.usual_shape[axis];
      }
      return MakeTensor(info.type, shape);
    }
    const tiercel_kind kind = info.containers[level];
    std::vector<const tiercel_tensor*> items;
    if (kind == TIERCEL_MAP) items.push_back(MakeTensor(info.key_type, {size_}));
    for (int64_t i = 0; i < (kind == TIERCEL_SEQUENCE ? size_ : 1); ++i) {
      items.push_back(MakeValue(info, level + 1));
    }
    tiercel_tensor* container = nullptr;
    return Succeeded(tiercel_tensor_create_container(kind, items.data(), items.size(), &container))
               ? Keep(container)
               : nullptr;
  }

  int64_t size_;
  std::vector<Owner<tiercel_tensor>> tensors_;
};

}  // namespace

bool Succeeded(tiercel_error* error) {
  if (error == nullptr) return true;
  const Owner<tiercel_error> owner(error, tiercel_error_free);
  if (tiercel_error_code(error) != TIERCEL_INTERNAL_ERROR) return false;
  throw std::logic_error(tiercel_error_message(error));
}

bool LoadAndRun(std::string_view file, const tiercel_allocator* allocator) {
  const int attempts = allocator != nullptr ? 2 : 1;
  const tiercel_model_options options = {.struct_size = sizeof(options),
                                         .precision = "fp32",
                                         .threads = 1,
                                         .allocator = allocator,
                                         .host_memory_limit = kMemoryLimit};
  tiercel_model* model = nullptr;
  const auto load = [&] {
    return tiercel_model_load_memory(file.data(), file.size(), nullptr, nullptr, &options, &model);
  };
  if (!SucceedsWithin(attempts, load)) return false;
  const Owner<tiercel_model> model_owner(model, tiercel_model_free);
  tiercel_session* session = nullptr;
  if (!SucceedsWithin(attempts, [&] { return tiercel_session_create(model, nullptr, &session); }))
    return false;
  const Owner<tiercel_session> session_owner(session, tiercel_session_free);
  if (!Succeeded(tiercel_session_set_timeout(session, kSecondsLimit))) return false;
  const bool ran = Request(1).Run(model, session, attempts);
  return Request(3).Run(model, session, attempts) && ran;
}

}  // namespace tiercel::fuzz
