#pragma once

#include <cstdint>

#include "dnn/core/vector.h"
#include "lite/string_table.h"
#include "lite/transfers.h"

namespace tiercel::lite {

// What the strings and handles of one run stand for. Its memory is reused by the next run.
class RunStore {
 public:
  explicit RunStore(const Transfers& transfers)
      : transfers_(transfers),
        strings_(transfers.model().host(), &transfers.model().strings()),
        entries_(transfers.model().host()) {}

  void Clear() {
    strings_.Clear();
    used_ = 0;
  }

  StringTable& strings() { return strings_; }

  // The handle of a copy on the device. `direction` tells where `source` is.
  Result<int64_t> Box(const TensorRef& source, CopyDirection direction);
  Result<TensorRef> Unbox(int64_t handle, DType type) const;

 private:
  struct Entry {
    TensorRef tensor;
    Buffer memory;
  };

  const Transfers& transfers_;
  StringTable strings_;
  Vector<Entry> entries_;
  size_t used_ = 0;
};

}  // namespace tiercel::lite
