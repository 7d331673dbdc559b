#include "lite/model/recycler.h"

#include <algorithm>
#include <utility>

// Blocks are freed outside the lock, which a fork waits for.

namespace tiercel::lite {
namespace {

// The C library recycles smaller blocks itself.
constexpr size_t kMinBytes = 128 << 10;

}  // namespace

Recycler::Recycler(Allocator& allocator) : fork_guard_(&mutex_, [](void*) {}, this) {
  allocator.set_reclaim([](void* self) { return static_cast<Recycler*>(self)->Clear(); }, this);
}

void Recycler::SetCapacity(size_t blocks) {
  {
    const MutexLock lock(mutex_);
    capacity_ = std::min(blocks, kMaxBlocks);
  }
  Clear();
}

Buffer Recycler::Remove(size_t index) {
  Buffer removed = std::move(blocks_[index]);
  std::move(blocks_ + index + 1, blocks_ + count_, blocks_ + index);
  --count_;
  return removed;
}

Buffer Recycler::TakeOldest() {
  const MutexLock lock(mutex_);
  return count_ != 0 ? Remove(0) : Buffer();
}

Buffer Recycler::Take(size_t bytes) {
  if (bytes < kMinBytes) return {};
  {
    const MutexLock lock(mutex_);
    // A caller may hold an output for long, so it must not lie in a much larger block.
    for (size_t i = count_; i-- > 0;) {
      if (blocks_[i].size() >= bytes && blocks_[i].size() - bytes <= bytes / 4) return Remove(i);
    }
  }
  // The new block takes the place of kept ones, so that keeping them never raises the peak.
  for (size_t freed = 0; freed < bytes;) {
    const Buffer oldest = TakeOldest();
    if (oldest.data() == nullptr) break;
    freed += oldest.size();
  }
  return {};
}

void Recycler::Give(Buffer buffer) {
  if (buffer.size() < kMinBytes) return;
  Buffer evicted;
  const MutexLock lock(mutex_);
  if (capacity_ == 0) return;
  if (count_ >= capacity_) evicted = Remove(0);
  blocks_[count_++] = std::move(buffer);
}

bool Recycler::Clear() {
  bool had_any = false;
  while (TakeOldest().data() != nullptr) had_any = true;
  return had_any;
}

}  // namespace tiercel::lite
