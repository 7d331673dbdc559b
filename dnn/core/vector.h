#pragma once

#include <cstddef>
#include <new>
#include <utility>

#include "dnn/core/allocator.h"
#include "dnn/core/status.h"

namespace tiercel {

// A growable array whose growth can fail. Growing moves the elements.
template <class T>
class Vector {
 public:
  explicit Vector(Allocator& allocator) : allocator_(&allocator) {}
  Vector(Vector&& other) noexcept
      : allocator_(other.allocator_),
        storage_(std::move(other.storage_)),
        size_(std::exchange(other.size_, 0)) {}
  ~Vector() { clear(); }

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* data() const { return reinterpret_cast<T*>(storage_.data()); }
  T* begin() const { return data(); }
  T* end() const { return data() + size_; }
  T& operator[](size_t index) const { return data()[index]; }
  T& back() const { return data()[size_ - 1]; }

  Status Append(T item) {
    if ((size_ + 1) * sizeof(T) > storage_.size()) TIERCEL_TRY(Reserve(size_ + 1));
    new (data() + size_++) T(std::move(item));
    return {};
  }

  // New elements are value-initialised.
  Status Resize(size_t count) {
    TIERCEL_TRY(Reserve(count));
    while (size_ > count) pop_back();
    while (size_ < count) new (data() + size_++) T();
    return {};
  }

  Status Reserve(size_t count) {
    const size_t capacity = storage_.size() / sizeof(T);
    if (count <= capacity) return {};
    const size_t grown = count > 2 * capacity + 4 ? count : 2 * capacity + 4;
    Buffer larger;
    TIERCEL_TRY(
        larger.Reserve(*allocator_, grown > SIZE_MAX / sizeof(T) ? SIZE_MAX : grown * sizeof(T)));
    for (size_t i = 0; i < size_; ++i) {
      new (reinterpret_cast<T*>(larger.data()) + i) T(std::move(data()[i]));
      data()[i].~T();
    }
    storage_ = std::move(larger);
    return {};
  }

  void pop_back() { data()[--size_].~T(); }
  // Keeps the capacity.
  void clear() {
    while (size_ > 0) pop_back();
  }

 private:
  Allocator* allocator_;
  Buffer storage_;
  size_t size_ = 0;
};

}  // namespace tiercel
