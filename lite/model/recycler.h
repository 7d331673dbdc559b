#pragma once

#include <cstddef>

#include "dnn/core/allocator.h"
#include "dnn/platform/fork_guard.h"
#include "dnn/platform/mutex.h"

namespace tiercel::lite {

// Keeps the memory of freed outputs for later runs, since filling new pages takes several times as
// long as filling old ones. What it keeps never makes an allocation fail. Thread-safe.
class Recycler {
 public:
  explicit Recycler(Allocator& allocator);

  // How many blocks to keep at most. It starts at 0.
  void SetCapacity(size_t blocks);

  // A kept block that suits `bytes`, or else an empty Buffer.
  Buffer Take(size_t bytes);
  void Give(Buffer buffer);
  // Says whether it had any.
  bool Clear();

 private:
  static constexpr size_t kMaxBlocks = 64;

  // Needs the mutex.
  Buffer Remove(size_t index);
  // Empty if there is none.
  Buffer TakeOldest();

  Mutex mutex_;
  Buffer blocks_[kMaxBlocks];  // Oldest first.
  size_t count_ = 0;
  size_t capacity_ = 0;
  ForkGuard fork_guard_;
};

}  // namespace tiercel::lite
