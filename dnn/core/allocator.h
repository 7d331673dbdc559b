#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>

#include "dnn/core/status.h"

namespace tiercel {

// Every block from an Allocator, and every weight in a file, starts on such a boundary.
inline constexpr size_t kAlignment = 64;

template <class T>
constexpr T CeilDiv(T value, std::type_identity_t<T> divisor) {
  return (value + divisor - 1) / divisor;
}
template <class T>
constexpr T RoundUp(T value, std::type_identity_t<T> multiple) {
  return CeilDiv(value, multiple) * multiple;
}

// A count that a 32-bit size_t cannot hold becomes one that no allocation can satisfy.
constexpr size_t SaturatedSize(uint64_t count) {
  return count > SIZE_MAX / 2 ? SIZE_MAX / 2 : static_cast<size_t>(count);
}

// Where an Allocator gets its memory. `allocate` returns kAlignment-aligned memory or null.
struct MemorySource {
  const char* name;  // For messages: "host", "GPU".
  void* context;
  void* (*allocate)(void* context, size_t bytes);
  void (*free)(void* context, void* block, size_t bytes);
};

MemorySource SystemMemory();

// The runtime's only way to memory: fallible, counting, capped and thread-safe. It outlives all
// that it has handed out.
class Allocator {
 public:
  explicit Allocator(MemorySource source = SystemMemory(), size_t limit = SIZE_MAX)
      : source_(source), limit_(limit) {}

  // Never null on success, even for no bytes.
  Result<void*> Allocate(size_t bytes);
  void Free(void* block, size_t bytes);

  // Before the allocator is shared between threads.
  void set_limit(size_t limit) { limit_ = limit; }
  // Likewise. Before an allocation fails, `reclaim` may free what is only being kept for reuse. It
  // says whether it did.
  void set_reclaim(bool (*reclaim)(void* context), void* context) {
    reclaim_ = reclaim;
    reclaim_context_ = context;
  }

  size_t bytes_in_use() const { return in_use_.load(std::memory_order_relaxed); }
  size_t allocation_count() const { return count_.load(std::memory_order_relaxed); }

 private:
  Result<void*> AllocateOnce(size_t bytes);

  MemorySource source_;
  size_t limit_;
  bool (*reclaim_)(void*) = nullptr;
  void* reclaim_context_ = nullptr;
  std::atomic<size_t> in_use_ = 0;
  std::atomic<size_t> count_ = 0;
};

// An owned block of uninitialised memory, on the host or on a device.
class Buffer {
 public:
  Buffer() = default;
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    std::swap(allocator_, other.allocator_);
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Buffer() { Release(); }

  // Makes it hold at least `bytes`. Growing frees the old block first, so its contents are lost,
  // and a failure leaves the buffer empty.
  Status Reserve(Allocator& allocator, size_t bytes);
  void Release();

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }

 private:
  Allocator* allocator_ = nullptr;
  std::byte* data_ = nullptr;
  size_t size_ = 0;
};

// One owned object in host memory: the fallible std::unique_ptr.
template <class T>
class Owned {
 public:
  Owned() = default;
  Owned(Buffer storage, T* object) : storage_(std::move(storage)), object_(object) {}
  Owned(Owned&& other) noexcept { *this = std::move(other); }
  template <class Derived>
  Owned(Owned<Derived>&& other)
      : storage_(std::move(other.storage_)), object_(std::exchange(other.object_, nullptr)) {}
  Owned& operator=(Owned&& other) noexcept {
    std::swap(storage_, other.storage_);
    std::swap(object_, other.object_);
    return *this;
  }
  ~Owned() {
    if (object_ != nullptr) object_->~T();
  }

  T* get() const { return object_; }
  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  template <class>
  friend class Owned;

  Buffer storage_;
  T* object_ = nullptr;
};

template <class T, class... Args>
Result<Owned<T>> MakeOwned(Allocator& allocator, Args&&... args) {
  static_assert(alignof(T) <= kAlignment);
  Buffer storage;
  TIERCEL_TRY(storage.Reserve(allocator, sizeof(T)));
  T* object = new (storage.data()) T(std::forward<Args>(args)...);
  return Owned<T>(std::move(storage), object);
}

}  // namespace tiercel
