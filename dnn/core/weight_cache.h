#pragma once

#include <cstddef>
#include <cstdint>

#include "dnn/core/allocator.h"
#include "dnn/core/backend.h"
#include "dnn/core/function_ref.h"
#include "dnn/core/mutex.h"
#include "dnn/core/vector.h"

namespace tiercel {

// A dense constant on the host, as its file stores it. The stored type may differ from the one
// that an operand describes, so read it through ConvertElements or LoadScalar.
struct Constant {
  const void* data = nullptr;
  DType type = DType::kUndefined;
  int64_t elements = 0;
};

// Tells one packed form of a constant from the others. It covers all that the bytes depend on.
struct Packing {
  const char* name = "";  // A literal.
  int64_t parameters[4] = {};
};

// Writes a packed form into host memory.
using PackFunction = FunctionRef<Status(void* packed)>;

// The forms of a Model's constants that its kernels read, in the device's memory. Thread-safe.
// Entries live as long as the cache, since any plan may point at them.
class WeightCache {
 public:
  WeightCache(Device* device, Allocator& host) : device_(device), host_(host), entries_(host) {}

  // Declares that this range maps a file, so that the pages of a constant inside it can be dropped
  // once it is packed and read again on demand.
  void SetMappedRange(const void* begin, size_t bytes);

  // Calls `pack` only the first time that `constant` is asked for in this packing. `pack` must not
  // use the cache.
  Result<const void*> Get(const Constant& constant, const Packing& packing, size_t bytes,
                          PackFunction pack);
  // The constant as dense elements of `type`. On the host that may be the original.
  Result<const void*> GetDense(const Constant& constant, DType type);

 private:
  struct Entry {
    Constant constant;
    Packing packing;
    Buffer packed;
  };

  bool on_host() const { return device_ == nullptr || device_->is_host(); }
  Result<const void*> GetOrFill(const Constant& constant, const Packing& packing, size_t bytes,
                                FunctionRef<Status(void* packed)> fill);
  void DropPages(const Constant& constant) const;

  Device* device_;  // Null for the reference backend.
  Allocator& host_;
  uintptr_t mapped_begin_ = 0;
  uintptr_t mapped_end_ = 0;
  Mutex mutex_;
  Vector<Entry> entries_;  // Sorted by the constant's address.
};

}  // namespace tiercel
