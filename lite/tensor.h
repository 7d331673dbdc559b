#pragma once

#include <cstddef>

#include "dnn/core/tensor_desc.h"
#include "lite/devices.h"
#include "lite/model.h"
#include "lite/shared.h"

namespace tiercel::lite {

// A caller's tensor: a view of their memory, or dense memory of its own that can be resized.
class Tensor : public Counted {
 public:
  static Result<Shared<Tensor>> Wrap(void* data, const TensorDesc& desc, const DeviceId& device);
  static Result<Shared<Tensor>> OnHost(const Shared<HostMemory>& memory, const TensorDesc& desc);
  static Result<Shared<Tensor>> OnDevice(const Shared<Model>& model, const TensorDesc& desc);

  const TensorDesc& desc() const { return desc_; }
  void* data() const { return data_; }
  const DeviceId& device() const { return device_; }
  bool owns_memory() const { return allocator_ != nullptr; }
  // Whether the two may share a byte, now or after either is resized.
  bool Overlaps(const Tensor& other) const;

  // For a tensor that owns its memory. The contents are lost; a failure leaves it with no elements.
  Status Resize(const TensorDesc& dense);

  Status Write(const void* source, size_t bytes);
  Status Read(void* target, size_t bytes) const;

 private:
  Status CheckWholeCopy(size_t bytes) const;

  // One of these keeps `allocator_` alive.
  Shared<HostMemory> host_;
  Shared<Model> model_;
  Allocator* allocator_ = nullptr;
  Buffer memory_;
  TensorDesc desc_;
  void* data_ = nullptr;
  DeviceId device_;
};

}  // namespace tiercel::lite
