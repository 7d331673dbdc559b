#include "lite/state/run_store.h"

#include "lite/model/footprint.h"

namespace tiercel::lite {

size_t RunStore::Entry::bytes() const { return sizeof(Entry) + FootprintOf(tensor.desc).bytes; }

RunStore::RunStore(const Transfers& transfers)
    : transfers_(transfers),
      strings_(transfers.model().host(), &transfers.model().strings()),
      entries_(transfers.model().host()),
      live_(transfers.model().host()),
      free_(transfers.model().host()) {}

void RunStore::Clear() {
  strings_.Clear();
  // In reverse, so that a run like the last finds each entry's memory of the right size.
  for (; !live_.empty(); live_.pop_back()) {
    entries_[live_.back()].tensor = {};
    (void)free_.Append(live_.back());
  }
  item_bytes_ = 0;
}

Result<int64_t> RunStore::Box(const TensorRef& source, CopyDirection direction) {
  if (free_.empty()) {
    TIERCEL_TRY(free_.Reserve(entries_.size() + 1));
    TIERCEL_TRY(live_.Reserve(entries_.size() + 1));
    TIERCEL_TRY(entries_.Resize(entries_.size() + 1));
    TIERCEL_TRY(free_.Append(static_cast<uint32_t>(entries_.size() - 1)));
  }
  const uint32_t index = free_.back();
  Entry& entry = entries_[index];
  TIERCEL_ASSIGN(entry.tensor, transfers_.Send(source, direction, entry.memory));
  TIERCEL_TRY(live_.Append(index));
  free_.pop_back();
  entry.is_doomed = false;
  item_bytes_ += entry.bytes();
  return int64_t{index} + 1;
}

// Its depth is that of the handles' type.
Status RunStore::Spare(const TensorRef& tensor) {
  const DType type = tensor.desc.type;
  if (!IsOpaque(type)) return {};
  Buffer scratch;
  TIERCEL_ASSIGN(const TensorRef dense, transfers_.FetchDense(tensor, scratch));
  for (const int64_t number :
       std::span(static_cast<const int64_t*>(dense.data), dense.desc.elements())) {
    if (!IsHandle(type)) {
      strings_.Mark(number);
      continue;
    }
    const uint32_t index = static_cast<uint32_t>(number) - 1;
    if (index < entries_.size() && entries_[index].tensor.desc.type == Unboxed(type) &&
        std::exchange(entries_[index].is_doomed, false)) {
      TIERCEL_TRY(Spare(entries_[index].tensor));
    }
  }
  return {};
}

Status RunStore::Collect(const Age& since, size_t count,
                         FunctionRef<const TensorRef&(size_t)> root) {
  for (size_t i = since.items; i < live_.size(); ++i) entries_[live_[i]].is_doomed = true;
  for (size_t i = 0; i < count; ++i) TIERCEL_TRY(Spare(root(i)));
  // Queued work may still be reading an item.
  TIERCEL_TRY(transfers_.Wait());
  size_t kept = since.items;
  for (size_t i = since.items; i < live_.size(); ++i) {
    Entry& entry = entries_[live_[i]];
    if (!entry.is_doomed) {
      live_[kept++] = live_[i];
      continue;
    }
    item_bytes_ -= entry.bytes();
    entry = {};
    (void)free_.Append(live_[i]);
  }
  strings_.Sweep(since.strings);
  return live_.Resize(kept);
}

Result<TensorRef> RunStore::Unbox(int64_t handle, DType type) const {
  if (handle == 0)
    return Error(StatusCode::kInvalidArgument,
                 "expected an optional that holds a value, found an empty one");
  // An upper half that is not zero picks one row, counted from 1.
  const auto entry = static_cast<uint32_t>(handle);
  const int64_t row = handle >> 32;
  if (entry == 0 || entry > entries_.size() || entries_[entry - 1].tensor.desc.type != type) {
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
