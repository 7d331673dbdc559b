#pragma once

#include <cstdint>
#include <span>

#include "dnn/core/function_ref.h"
#include "dnn/core/vector.h"
#include "lite/model/string_table.h"
#include "lite/model/transfers.h"

namespace tiercel::lite {

// What the strings and handles of one run stand for. Its memory is reused by the next run.
//
// Nothing in it ever changes, so what was made before some moment cannot refer to what was made
// after. A Loop can therefore free all that it made and that its carried values no longer reach.
class RunStore {
 public:
  // How much had been made, and not freed, at some moment.
  struct Age {
    size_t items = 0;
    size_t strings = 0;
  };

  explicit RunStore(const Transfers& transfers);

  void Clear();

  StringTable& strings() { return strings_; }

  // The handle of a copy on the device. `direction` tells where `source` is.
  Result<int64_t> Box(const TensorRef& source, CopyDirection direction);
  Result<TensorRef> Unbox(int64_t handle, DType type) const;

  Age age() const { return {live_.size(), strings_.live_count()}; }
  // Roughly what the live items and strings take.
  size_t bytes() const { return item_bytes_ + strings_.bytes(); }
  // Frees what was made since `since`, unless one of the `count` roots reaches it. Numbers and
  // handles that stay do not change.
  Status Collect(const Age& since, size_t count, FunctionRef<const TensorRef&(size_t)> root);

 private:
  struct Entry {
    size_t bytes() const;

    TensorRef tensor;  // Of no type while the entry is free.
    Buffer memory;
    bool is_doomed = false;  // During a collection.
  };

  Status Spare(const TensorRef& tensor);

  const Transfers& transfers_;
  StringTable strings_;
  Vector<Entry> entries_;  // A handle is an index plus 1.
  Vector<uint32_t> live_;  // Indices, oldest first.
  Vector<uint32_t> free_;  // Has room for every entry.
  size_t item_bytes_ = 0;
};

}  // namespace tiercel::lite
