#pragma once

#include <atomic>
#include <new>
#include <optional>
#include <utility>

#include "dnn/core/allocator.h"
#include "dnn/core/status.h"
#include "lite/model/recycler.h"

namespace tiercel::lite {

template <class T>
class Shared;

// A base for objects that C callers may free in any order. They take their own bytes straight from
// a MemorySource, since one of them holds the Allocator.
class Counted {
 private:
  template <class>
  friend class Shared;

  mutable std::atomic<int> references_ = 0;
  MemorySource source_ = {};
};

// A counted reference to a T, which derives from Counted and is never a base itself.
template <class T>
class Shared {
 public:
  template <class... Args>
  static Result<Shared> Make(const MemorySource& source, Args&&... args) {
    void* block = source.allocate(source.context, sizeof(T));
    if (block == nullptr) return Error(StatusCode::kOutOfMemory, "out of host memory");
    T* object = new (block) T(std::forward<Args>(args)...);
    object->source_ = source;
    return Shared(object);
  }

  Shared() = default;
  explicit Shared(T* object) : object_(object) {
    if (object_ != nullptr) object_->references_.fetch_add(1, std::memory_order_relaxed);
  }
  Shared(const Shared& other) : Shared(other.object_) {}
  Shared(Shared&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Shared& operator=(Shared other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Shared() { Drop(object_); }

  // Hands this reference to a C caller, who gives it back through Drop.
  T* Release() { return std::exchange(object_, nullptr); }
  static void Drop(T* object) {
    if (object == nullptr || object->references_.fetch_sub(1, std::memory_order_acq_rel) != 1) {
      return;
    }
    const MemorySource source = object->source_;
    object->~T();
    source.free(source.context, object, sizeof(T));
  }

  T* get() const { return object_; }
  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }

 private:
  T* object_ = nullptr;
};

// A Model's host memory. It is counted apart so that an output does not keep the weights alive.
struct HostMemory : Counted {
  HostMemory(const MemorySource& memory_source, size_t limit)
      : source(memory_source), allocator(memory_source, limit) {}

  MemorySource source;
  Allocator allocator;
  std::optional<Recycler> outputs;  // Only a Model has one.
};

}  // namespace tiercel::lite
