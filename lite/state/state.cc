#include "lite/state/state.h"

#include <algorithm>
#include <utility>

namespace tiercel::lite {
namespace {

// Spares a short sequence the copies at 2, 4, 8 and so on.
constexpr int64_t kMinCapacity = 64;

// The one axis that is longer in `after`, if the others are equal; else -1.
int GrownAxis(const Dims& before, const Dims& after) {
  if (before.size() != after.size()) return -1;
  const int axis = static_cast<int>(std::ranges::mismatch(before, after).in1 - before.begin());
  if (axis == before.size() || after[axis] < before[axis]) return -1;
  return std::equal(before.begin() + axis + 1, before.end(), after.begin() + axis + 1) ? axis : -1;
}

// Copies a tensor between two layouts, each dense but for its capacity along `axis`.
Status CopyRuns(const TensorDesc& desc, int axis, const std::byte* source, int64_t source_capacity,
                std::byte* target, int64_t target_capacity, Stream& stream) {
  if (desc.elements() == 0) return {};
  const std::span<const int64_t> shape = desc.shape;
  const size_t step = ElementCount(shape.subspan(axis + 1)) * SizeOf(desc.type);
  for (int64_t run = 0; run < ElementCount(shape.first(axis)); ++run) {
    TIERCEL_TRY(stream.Copy(target + run * target_capacity * step,
                            source + run * source_capacity * step, shape[axis] * step,
                            CopyDirection::kWithinDevice));
  }
  return {};
}

}  // namespace

Status State::MoveTo(Buffer& target, const std::byte* source, int64_t source_capacity,
                     const Transfers& transfers) {
  Dims reserved = desc_.shape;
  reserved[axis_] = 1;
  const size_t step_bytes =
      std::max<size_t>(TensorDesc::Dense(desc_.type, reserved).dense_bytes(), 1);
  // Memory that an earlier sequence left in `target` costs nothing, so all of it is used.
  const int64_t size = desc_.shape[axis_];
  reserved[axis_] = std::max(
      {kMinCapacity, WithHeadroom(size), static_cast<int64_t>(target.size() / step_bytes)});
  const TensorDesc layout = TensorDesc::Dense(desc_.type, reserved);
  TIERCEL_TRY(transfers.Reserve(target, layout.dense_bytes()));
  TIERCEL_TRY(CopyRuns(desc_, axis_, source, source_capacity, target.data(), reserved[axis_],
                       transfers.stream()));
  TIERCEL_TRY(transfers.stream().Synchronize());
  desc_.strides = layout.strides;
  capacity_ = reserved[axis_];
  return {};
}

// Growing now spares the next run a plan that copies. If memory is short, that run reports it.
void State::KeepInPlace(const TensorDesc& desc, const Transfers& transfers) {
  desc_ = desc;
  if (capacity_ == 0 || desc.shape[axis_] < capacity_) return;
  Buffer larger;
  if (MoveTo(larger, memory_.data(), capacity_, transfers).ok()) std::swap(memory_, larger);
}

Status State::Keep(const TensorDesc& result, Buffer& staging, const Dims& before,
                   const Transfers& transfers) {
  desc_ = result;
  capacity_ = 0;
  axis_ = GrownAxis(before, result.shape);
  if (axis_ < 0) {
    std::swap(memory_, staging);
    return {};
  }
  TIERCEL_TRY(MoveTo(memory_, staging.data(), result.shape[axis_], transfers));
  // Left alone, it would hold a second copy until the next sequence.
  staging.Release();
  return {};
}

Status State::CopyOut(const TensorDesc& desc, void* target, Stream& stream) const {
  if (capacity_ == 0)
    return stream.Copy(target, memory_.data(), desc.dense_bytes(), CopyDirection::kWithinDevice);
  return CopyRuns(desc, axis_, memory_.data(), capacity_, static_cast<std::byte*>(target),
                  desc.shape[axis_], stream);
}

}  // namespace tiercel::lite
