#include "dnn/core/allocator.h"

#include <cerrno>
#include <cstdlib>

#include "dnn/platform/memory.h"

namespace tiercel {
namespace {

// Blocks of at least a huge page are mapped directly: freeing them returns the memory to the
// system at once, and streaming weights through huge pages spares the TLB.
constexpr size_t kMappedBlockBytes = size_t{2} << 20;

// Smaller blocks are aligned by hand, since posix_memalign bypasses malloc's caches. The sanitizer
// would miss an overrun into the slack.
#ifdef __SANITIZE_ADDRESS__
constexpr size_t kSmallBlockBytes = 0;
#else
constexpr size_t kSmallBlockBytes = 512;
#endif

// The byte before the block holds its own distance from the start of the allocation.
void* AllocateSmall(size_t bytes) {
  auto* start = static_cast<uint8_t*>(std::malloc(bytes + kAlignment));
  if (start == nullptr) return nullptr;
  const size_t distance = kAlignment - reinterpret_cast<uintptr_t>(start) % kAlignment;
  start[distance - 1] = distance - 1;
  return start + distance;
}

void* AllocateFromSystem(void* /*context*/, size_t bytes) {
  if (bytes <= kSmallBlockBytes) return AllocateSmall(bytes);
  return bytes < kMappedBlockBytes ? platform::AllocateAligned(bytes, kAlignment)
                                   : platform::AllocatePages(bytes);
}

void FreeToSystem(void* /*context*/, void* block, size_t bytes) {
  if (bytes <= kSmallBlockBytes) {
    uint8_t* last_slack = static_cast<uint8_t*>(block) - 1;
    std::free(last_slack - *last_slack);
  } else if (bytes < kMappedBlockBytes) {
    platform::FreeAligned(block);
  } else {
    platform::FreePages(block, bytes);
  }
}

size_t AtLeastOne(size_t bytes) { return bytes == 0 ? 1 : bytes; }

}  // namespace

MemorySource SystemMemory() { return {"host", nullptr, AllocateFromSystem, FreeToSystem}; }

Result<void*> Allocator::Allocate(size_t bytes) {
  Result<void*> block = AllocateOnce(bytes);
  if (block.ok() || reclaim_ == nullptr || !reclaim_(reclaim_context_)) return block;
  return AllocateOnce(bytes);
}

Result<void*> Allocator::AllocateOnce(size_t bytes) {
  size_t used = in_use_.load(std::memory_order_relaxed);
  do {
    if (used > limit_ || bytes > limit_ - used) {
      return Error(StatusCode::kOutOfMemory,
                   "%zu more bytes of %s memory are needed; %zu are in use and %zu are allowed",
                   bytes, source_.name, used, limit_);
    }
  } while (!in_use_.compare_exchange_weak(used, used + bytes, std::memory_order_relaxed));
  errno = 0;
  void* block = source_.allocate(source_.context, AtLeastOne(bytes));
  if (block == nullptr) {
    in_use_.fetch_sub(bytes, std::memory_order_relaxed);
    // A source sets this when it fails for another reason than a shortage.
    if (errno == ENOTRECOVERABLE) {
      return Error(StatusCode::kDevice,
                   "the %s refuses to allocate after an earlier fault; restart the process",
                   source_.name);
    }
    return Error(StatusCode::kOutOfMemory,
                 "out of %s memory: %zu more bytes are needed, with %zu in use", source_.name,
                 bytes, used);
  }
  count_.fetch_add(1, std::memory_order_relaxed);
  return block;
}

void Allocator::Free(void* block, size_t bytes) {
  source_.free(source_.context, block, AtLeastOne(bytes));
  in_use_.fetch_sub(bytes, std::memory_order_relaxed);
}

// `data_` is set last and cleared first, so that a fork at any moment leaves a usable buffer.
Status Buffer::Reserve(Allocator& allocator, size_t bytes) {
  if (data_ != nullptr && bytes <= size_ && allocator_ == &allocator) return {};
  Release();
  TIERCEL_ASSIGN(void* block, allocator.Allocate(bytes));
  allocator_ = &allocator;
  size_ = bytes;
  std::atomic_signal_fence(std::memory_order_release);
  data_ = static_cast<std::byte*>(block);
  return {};
}

void Buffer::Release() {
  if (data_ != nullptr) allocator_->Free(std::exchange(data_, nullptr), size_);
  size_ = 0;
}

}  // namespace tiercel
