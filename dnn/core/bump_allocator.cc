#include "dnn/core/bump_allocator.h"

#include <algorithm>

namespace tiercel {
namespace {

// Chunks double between these sizes, so a small plan stays small and a large one allocates rarely.
constexpr size_t kFirstChunkBytes = 4 << 10;
constexpr size_t kLargestChunkBytes = 64 << 10;

}  // namespace

struct alignas(kAlignment) BumpAllocator::Chunk {
  Chunk* previous;
  size_t bytes;
};

struct BumpAllocator::Cleanup {
  Cleanup* previous;
  void* object;
  void (*destroy)(void*);
};

BumpAllocator::~BumpAllocator() {
  Clear();
  if (chunk_ != nullptr) allocator_.Free(chunk_, chunk_->bytes);
}

void BumpAllocator::Clear() {
  for (; cleanups_ != nullptr; cleanups_ = cleanups_->previous) {
    cleanups_->destroy(cleanups_->object);
  }
  while (chunk_ != nullptr && chunk_->previous != nullptr) {
    Chunk* older = std::exchange(chunk_->previous, chunk_->previous->previous);
    allocator_.Free(older, older->bytes);
  }
  chunk_used_ = sizeof(Chunk);
}

Result<void*> BumpAllocator::Allocate(size_t bytes, size_t alignment) {
  if (bytes > SIZE_MAX / 2) {
    return Error(StatusCode::kOutOfMemory, "%zu bytes are more than can be addressed", bytes);
  }
  size_t start = RoundUp(chunk_used_, alignment);
  if (chunk_ == nullptr || start + bytes > chunk_->bytes) {
    const size_t usual =
        chunk_ == nullptr ? kFirstChunkBytes : std::min(2 * chunk_->bytes, kLargestChunkBytes);
    const size_t chunk_bytes = std::max(usual, sizeof(Chunk) + bytes);
    TIERCEL_ASSIGN(void* memory, allocator_.Allocate(chunk_bytes));
    chunk_ = new (memory) Chunk{chunk_, chunk_bytes};
    start = sizeof(Chunk);
  }
  chunk_used_ = start + bytes;
  return static_cast<void*>(reinterpret_cast<std::byte*>(chunk_) + start);
}

Status BumpAllocator::OnDestruction(void* object, void (*destroy)(void*)) {
  TIERCEL_ASSIGN(cleanups_, New<Cleanup>(cleanups_, object, destroy));
  return {};
}

}  // namespace tiercel
