#pragma once

#include <cstddef>
#include <span>

#include "dnn/core/tensor_desc.h"
#include "lite/model/devices.h"
#include "lite/model/model.h"
#include "lite/model/shared.h"

namespace tiercel::lite {

// A caller's tensor: a view of their memory, or dense memory of its own that can be resized. Its
// strings are pointers to text. Or a container of other Tensors, with no elements of its own.
class Tensor : public Counted {
 public:
  static Result<Shared<Tensor>> Wrap(void* data, const TensorDesc& desc, const DeviceId& device);
  static Result<Shared<Tensor>> OnHost(const Shared<HostMemory>& memory, const TensorDesc& desc);
  static Result<Shared<Tensor>> OnDevice(const Shared<Model>& model, const TensorDesc& desc);
  // Host memory that the Model's device copies fastest.
  static Result<Shared<Tensor>> Pinned(const Shared<Model>& model, const TensorDesc& desc);
  // With `count` null items, which the caller then sets.
  static Result<Shared<Tensor>> Container(const Shared<HostMemory>& memory, ValueKind kind,
                                          size_t count);
  ~Tensor();

  ValueKind kind() const { return kind_; }
  std::span<Shared<Tensor>> items() const {
    return {reinterpret_cast<Shared<Tensor>*>(memory_.data()), item_count_};
  }

  const TensorDesc& desc() const { return desc_; }
  void* data() const { return data_; }
  const DeviceId& device() const { return device_; }
  bool owns_memory() const { return allocator_ != nullptr; }
  // Whether the two may share a byte, now or after either is resized.
  bool Overlaps(const Tensor& other) const;

  // For a tensor that owns its memory. The contents are lost; a failure leaves it with no elements.
  Status Resize(const TensorDesc& dense);
  // For strings in memory of its own: storage for the text that they point to.
  Result<char*> ReserveText(size_t bytes);
  // Exchanges everything but the count of references.
  void Swap(Tensor& other);
  // Makes this a view, with no checks.
  void Point(void* data, const TensorDesc& desc, const DeviceId& device);

  Status Write(const void* source, size_t bytes);
  Status Read(void* target, size_t bytes) const;

 private:
  static Result<Shared<Tensor>> InModelMemory(const Shared<Model>& model, Allocator& memory,
                                              const DeviceId& device, const TensorDesc& desc);
  Status CheckWholeCopy(size_t bytes) const;

  // One of these keeps `allocator_` alive.
  Shared<HostMemory> host_;
  Shared<Model> model_;
  Allocator* allocator_ = nullptr;
  Buffer memory_;
  Buffer text_;
  ValueKind kind_ = ValueKind::kTensor;
  size_t item_count_ = 0;
  TensorDesc desc_;
  void* data_ = nullptr;
  DeviceId device_;
};

}  // namespace tiercel::lite
