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
  if (static_cast<uint64_t>(handle) > used_ || entries_[handle - 1].tensor.desc.type != type) {
    return Error(StatusCode::kInvalidModel, "a handle does not stand for a tensor of %s",
                 NameOf(type));
  }
  return entries_[handle - 1].tensor;
}

}  // namespace tiercel::lite
