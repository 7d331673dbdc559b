// The C++ API's errors and tensors. Include tiercel.hpp for all of it.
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
  constexpr bool kText = std::is_same_v<U, const char*>;
  static_assert(kText || (std::is_arithmetic_v<U> && sizeof(U) <= 8),
                "not a tensor's element type");
  if (kText) return TIERCEL_STRING;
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

  // A tensor that holds copies of the strings, in row-major order. It may only be used as an input.
  static Tensor FromStrings(std::vector<std::string> strings, const Dims& shape) {
    const Tensor pointers = Create(TIERCEL_STRING, shape);
    const auto kept =
        std::make_shared<std::pair<Tensor, std::vector<std::string>>>(pointers, std::move(strings));
    std::vector<const char*> texts;
    for (const std::string& text : kept->second) {
      if (text.find('\0') != std::string::npos)
        throw Error(TIERCEL_INVALID_ARGUMENT, "expected strings with no zero byte, found one");
      texts.push_back(text.c_str());
    }
    pointers.Write(texts.data(), texts.size() * sizeof(const char*));
    return Borrow(pointers.get(), kept);
  }

  // A sequence, an optional or a map.
  static Tensor Container(tiercel_kind kind, std::vector<Tensor> items) {
    std::vector<const tiercel_tensor*> handles;
    for (const Tensor& item : items) handles.push_back(item.get());
    tiercel_tensor* tensor = nullptr;
    ThrowIfError(tiercel_tensor_create_container(kind, handles.data(), handles.size(), &tensor));
    items.emplace_back(tensor);
    return Borrow(tensor, std::make_shared<std::vector<Tensor>>(std::move(items)));
  }

  // Refers to a tensor that something else frees, and keeps `owner` alive.
  static Tensor Borrow(const tiercel_tensor* tensor,
                       const std::shared_ptr<const void>& owner = {}) {
    Tensor borrowed;
    borrowed.handle_ = {owner, const_cast<tiercel_tensor*>(tensor)};
    return borrowed;
  }

  explicit operator bool() const { return get() != nullptr; }
  tiercel_tensor* get() const { return handle_.get(); }

  tiercel_dtype type() const { return tiercel_tensor_type(get()); }
  Dims shape() const { return CopyDims(tiercel_tensor_shape(get())); }
  Dims strides() const { return CopyDims(tiercel_tensor_strides(get())); }
  size_t element_count() const { return tiercel_tensor_element_count(get()); }
  size_t byte_count() const { return element_count() * tiercel_dtype_size(type()); }
  std::string device() const { return tiercel_tensor_device(get()); }

  tiercel_kind kind() const { return tiercel_tensor_kind(get()); }
  // Of a container; valid until it next receives an output.
  std::vector<Tensor> items() const {
    std::vector<Tensor> items;
    while (const tiercel_tensor* item = tiercel_tensor_item(get(), items.size()))
      items.push_back(Borrow(item, handle_));
    return items;
  }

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

}  // namespace v1
}  // namespace tiercel
