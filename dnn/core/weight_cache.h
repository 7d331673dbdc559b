#pragma once

#include <cstddef>
#include <cstdint>

#include "dnn/core/allocator.h"
#include "dnn/core/backend.h"
#include "dnn/core/bump_allocator.h"
#include "dnn/core/constant.h"
#include "dnn/core/function_ref.h"
#include "dnn/core/vector.h"
#include "dnn/platform/fork_guard.h"
#include "dnn/platform/mutex.h"

namespace tiercel {

// Tells one packed form of a constant from the others. It covers all that the bytes depend on.
struct Packing {
  const char* name = "";  // A literal.
  int64_t parameters[4] = {};
  // The pack function reads a stored constant itself, piece by piece, which spares a whole copy.
  bool streams = false;
};

// Writes a packed form of `source` into host memory. Unless the Packing streams, `source.data` is
// set, and valid until the function returns.
using PackFunction = FunctionRef<Status(const Constant& source, void* packed)>;

// The forms of a Model's constants that its kernels read. Thread-safe, and usable in a forked
// child.
class WeightCache {
 public:
  // `device` is null for the reference backend.
  WeightCache(Device* device, Allocator& host);
  ~WeightCache();

  // In the device's memory, for at least as long as `user` lives. Calls `pack`, which must not use
  // the cache, only if the constant has no such form yet. Of the forms that have no user left, each
  // constant keeps the last two, unless memory runs out.
  Result<const void*> Get(const Constant& constant, const Packing& packing, size_t bytes,
                          PackFunction pack, BumpAllocator& user);
  // The constant as dense elements of `type` in the device's memory, for as long as the cache.
  Result<const void*> GetDense(const Constant& constant, DType type);
  // Its elements as stored, on the host, likewise.
  Result<const void*> GetOnHost(const Constant& constant);

 private:
  struct Entry;
  class Lease;
  // Gives the form's address, which is usually in `memory`.
  using Fill = FunctionRef<Result<const void*>(Buffer& memory)>;

  bool on_host() const { return device_ == nullptr || device_->is_host(); }
  Result<const void*> Elements(const Constant& constant, Buffer& memory) const;
  Result<const void*> Pack(const Constant& constant, bool streams, size_t bytes, PackFunction pack,
                           Buffer& memory) const;
  // With no `lease` the form is kept for good.
  Result<const void*> GetOrFill(const Constant& constant, const Packing& packing, Fill fill,
                                Lease* lease);
  Result<Entry*> FindOrAdd(const Constant& constant, const Packing& packing);
  std::span<Owned<Entry>> FormsOf(const Constant& constant) const;
  // The oldest, until only `kept` are left. False if there was none to free.
  bool FreeIdleForms(const Constant& constant, int kept);
  Owned<Entry> TakeIdleForm(const Constant& constant, int kept);

  Device* device_;
  Allocator& host_;
  Mutex mutex_;                   // Not held while a form is made.
  Vector<Owned<Entry>> entries_;  // Sorted by the constant's id.
  uint64_t uses_ = 0;
  ForkGuard fork_guard_;
};

}  // namespace tiercel
