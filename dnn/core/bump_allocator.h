#pragma once

#include <cstddef>
#include <new>
#include <span>
#include <type_traits>
#include <utility>

#include "dnn/core/allocator.h"
#include "dnn/core/status.h"

namespace tiercel {

// Host memory for many small objects that die together, such as the kernels of one plan.
// Destructors run in reverse order of construction. Not thread-safe.
class BumpAllocator {
 public:
  explicit BumpAllocator(Allocator& allocator) : allocator_(allocator) {}
  BumpAllocator(const BumpAllocator&) = delete;
  BumpAllocator& operator=(const BumpAllocator&) = delete;
  ~BumpAllocator();

  Allocator& allocator() const { return allocator_; }

  // Ends all the objects, but keeps memory for the next ones.
  void Clear();

  // `alignment` is at most kAlignment.
  Result<void*> Allocate(size_t bytes, size_t alignment = kAlignment);

  template <class T, class... Args>
  Result<T*> New(Args&&... args) {
    TIERCEL_ASSIGN(void* memory, Allocate(sizeof(T), alignof(T)));
    if constexpr (!std::is_trivially_destructible_v<T>) {
      TIERCEL_TRY(OnDestruction(memory, [](void* object) { static_cast<T*>(object)->~T(); }));
    }
    return new (memory) T(std::forward<Args>(args)...);
  }

  // Value-initialised elements.
  template <class T>
  Result<std::span<T>> NewArray(size_t count) {
    static_assert(std::is_trivially_destructible_v<T>);
    const size_t bytes = count > SIZE_MAX / sizeof(T) ? SIZE_MAX : count * sizeof(T);
    TIERCEL_ASSIGN(void* memory, Allocate(bytes, alignof(T)));
    T* items = static_cast<T*>(memory);
    for (size_t i = 0; i < count; ++i) new (items + i) T();
    return std::span<T>(items, count);
  }

  template <class T>
  Result<std::span<T>> Copy(std::span<const T> items) {
    TIERCEL_ASSIGN(std::span<T> copy, NewArray<T>(items.size()));
    for (size_t i = 0; i < items.size(); ++i) copy[i] = items[i];
    return copy;
  }

 private:
  struct Chunk;
  struct Cleanup;

  Status OnDestruction(void* object, void (*destroy)(void*));

  Allocator& allocator_;
  Chunk* chunk_ = nullptr;
  size_t chunk_used_ = 0;
  Cleanup* cleanups_ = nullptr;
};

}  // namespace tiercel
