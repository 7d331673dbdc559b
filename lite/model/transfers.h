#pragma once

#include "dnn/core/backend.h"
#include "dnn/gpu/staging.h"
#include "lite/model/model.h"

namespace tiercel::lite {

class State;

// A tensor of its declared type that someone else owns. It is in the device's memory unless said
// otherwise.
struct TensorRef {
  TensorDesc desc;
  void* data = nullptr;
  // Set if this is the whole of a State's value, perhaps extended into its spare capacity.
  State* state = nullptr;
};

// The capacity for something that keeps growing. Half as much again bounds both the waste and,
// over many runs, the copying.
template <class Size>
constexpr Size WithHeadroom(Size size) {
  return size + size / 2;
}

// Moves tensors between the host and a Session's stream, inside Stream::Enter.
class Transfers {
 public:
  Transfers(const Model& model, Stream& stream, gpu::Staging* staging = nullptr)
      : model_(model), stream_(stream), staging_(staging) {}

  const Model& model() const { return model_; }
  Stream& stream() const { return stream_; }

  // Stream::Copy, through the staging ring if there is one and that is faster.
  Status Copy(void* target, const void* source, size_t bytes, CopyDirection direction) const;
  // Waits for the device, and reports what its kernels found.
  Status Wait() const;
  // Grows a device buffer that queued work may still be using.
  Status Reserve(Buffer& buffer, size_t bytes) const {
    return Reserve(buffer, bytes, model_.device().memory());
  }
  Status Reserve(Buffer& buffer, size_t bytes, Allocator& memory) const;
  // Likewise with spare capacity, for a tensor that is likely to be larger on the next run.
  Status ReserveGrowing(Buffer& buffer, size_t bytes) const {
    return Reserve(buffer, bytes > buffer.size() ? WithHeadroom(bytes) : bytes);
  }

  // In its declared type; the Model keeps it.
  Result<TensorRef> OnDevice(const format::ConstantInfo& constant) const;
  // Waits, and copies the tensor's footprint to the host.
  Status Fetch(const TensorRef& tensor, void* target) const;
  // The tensor on the host and dense: itself if it is so already, and else a copy in `scratch`.
  Result<TensorRef> FetchDense(const TensorRef& tensor, Buffer& scratch) const;
  // A copy in `buffer`, with the same strides. `direction` tells where `source` is.
  Result<TensorRef> Send(const TensorRef& source, CopyDirection direction, Buffer& buffer) const;

 private:
  const Model& model_;
  Stream& stream_;
  gpu::Staging* staging_;
};

// Copies the elements of a host tensor to `target` in row-major order.
void CopyDense(const TensorRef& source, void* target);

}  // namespace tiercel::lite
