#include "lite/model/transfers.h"

#include <algorithm>
#include <cstring>

#include "dnn/cpu/runtime/streaming_copy.h"
#include "dnn/cpu/runtime/threads.h"
#include "lite/model/footprint.h"

namespace tiercel::lite {

Status Transfers::Copy(void* target, const void* source, size_t bytes,
                       CopyDirection direction) const {
  if (staging_ == nullptr) return stream_.Copy(target, source, bytes, direction);
  const auto copy_on_host = [&](std::byte* to, const std::byte* from, size_t count) {
    constexpr size_t kPiece = 64 << 10;
    const auto pieces = static_cast<int64_t>(CeilDiv(count, kPiece));
    return cpu::ParallelTry(model_.copy_threads(), pieces, [&](int64_t piece, int /*slot*/) {
      const size_t first = piece * kPiece;
      const size_t length = std::min(kPiece, count - first);
      if (direction == CopyDirection::kToDevice) {
        cpu::StreamingCopy(to + first, from + first, length);
      } else {
        std::memcpy(to + first, from + first, length);
      }
      return Status();
    });
  };
  return staging_->Copy(target, source, bytes, direction, copy_on_host);
}

Status Transfers::Wait() const {
  TIERCEL_TRY(stream_.Synchronize());
  const std::optional<Fault> fault = stream_.TakeFault();
  if (!fault) return {};
  Status status = IndexOutOfRange(fault->index, fault->size);
  const std::span<const format::Step> steps = model_.program().steps;
  if (fault->step >= steps.size()) return status;
  return std::move(status).In("node '%s' (%s)", steps[fault->step].name,
                              NameOf(steps[fault->step].op));
}

Status Transfers::Reserve(Buffer& buffer, size_t bytes, Allocator& memory) const {
  if (buffer.data() != nullptr && bytes > buffer.size()) TIERCEL_TRY(stream_.Synchronize());
  return buffer.Reserve(memory, bytes);
}

Result<TensorRef> Transfers::OnDevice(const format::ConstantInfo& constant) const {
  TIERCEL_ASSIGN(const void* data,
                 model_.device_weights().GetDense(constant.stored, constant.type));
  return TensorRef{TensorDesc::Dense(constant.type, constant.shape), const_cast<void*>(data)};
}

Status Transfers::Fetch(const TensorRef& tensor, void* target) const {
  const Footprint footprint = FootprintOf(tensor.desc);
  TIERCEL_TRY(Copy(target, footprint.Begin(tensor.data), footprint.bytes, CopyDirection::kToHost));
  return Wait();
}

Result<TensorRef> Transfers::FetchDense(const TensorRef& tensor, Buffer& scratch) const {
  const TensorDesc dense = TensorDesc::Dense(tensor.desc.type, tensor.desc.shape);
  const bool gathers = !tensor.desc.IsDense();
  const bool fetches = !model_.device().is_host();
  if (!gathers && !fetches) return TensorRef{dense, tensor.data};
  const Footprint footprint = FootprintOf(tensor.desc);
  const size_t gathered_bytes = gathers ? dense.dense_bytes() : 0;
  TIERCEL_TRY(scratch.Reserve(model_.host(), gathered_bytes + (fetches ? footprint.bytes : 0)));
  TensorRef on_host = tensor;
  if (fetches) {
    TIERCEL_TRY(Fetch(tensor, scratch.data() + gathered_bytes));
    on_host.data = scratch.data() + gathered_bytes + footprint.before;
  }
  if (gathers) CopyDense(on_host, scratch.data());
  return TensorRef{dense, scratch.data()};
}

Result<TensorRef> Transfers::Send(const TensorRef& source, CopyDirection direction,
                                  Buffer& buffer) const {
  const Footprint footprint = FootprintOf(source.desc);
  TIERCEL_TRY(Reserve(buffer, footprint.bytes));
  TIERCEL_TRY(Copy(buffer.data(), footprint.Begin(source.data), footprint.bytes, direction));
  return TensorRef{source.desc, buffer.data() + footprint.before};
}

void CopyDense(const TensorRef& source, void* target) {
  const TensorDesc& desc = source.desc;
  const auto width = static_cast<int64_t>(SizeOf(desc.type));
  const int64_t count = desc.elements();
  for (int64_t i = 0; i < count; ++i) {
    int64_t offset = 0;
    int64_t rest = i;
    for (int axis = desc.rank() - 1; axis >= 0; rest /= desc.shape[axis--]) {
      offset += rest % desc.shape[axis] * desc.strides[axis];
    }
    std::memcpy(static_cast<std::byte*>(target) + i * width,
                static_cast<const std::byte*>(source.data) + offset * width, width);
  }
}

}  // namespace tiercel::lite
