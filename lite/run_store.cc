#include "lite/run_store.h"

namespace tiercel::lite {

Result<int64_t> RunStore::Box(const TensorRef& source, CopyDirection direction) {
  if (used_ == entries_.size()) TIERCEL_TRY(entries_.Resize(used_ + 1));
  Entry& entry = entries_[used_];
  TIERCEL_ASSIGN(entry.tensor, transfers_.Send(source, direction, entry.memory));
  return static_cast<int64_t>(++used_);
}

Result<TensorRef> RunStore::Unbox(int64_t handle, DType type) const {
  if (handle == 0)
    return Error(StatusCode::kInvalidArgument,
                 "expected an optional that holds a value, found an empty one");
  // An upper half that is not zero picks one row, counted from 1.
  const auto entry = static_cast<uint32_t>(handle);
  const int64_t row = handle >> 32;
  if (entry == 0 || entry > used_ || entries_[entry - 1].tensor.desc.type != type) {
    return Error(StatusCode::kInvalidModel, "a handle does not stand for a tensor of %s",
                 NameOf(type));
  }
  const TensorRef& whole = entries_[entry - 1].tensor;
  if (row == 0) return whole;
  const TensorDesc& desc = whole.desc;
  if (row < 0 || desc.rank() == 0 || row > desc.shape[0]) {
    return Error(StatusCode::kInvalidModel, "a handle does not stand for a row of shape %s",
                 DimsText(desc.shape).c_str());
  }
  const int64_t offset = desc.elements() != 0 ? (row - 1) * desc.strides[0] : 0;
  return TensorRef{
      {type, Dims(std::span(desc.shape).subspan(1)), Dims(std::span(desc.strides).subspan(1))},
      static_cast<std::byte*>(whole.data) + offset * static_cast<int64_t>(SizeOf(type))};
}

}  // namespace tiercel::lite
