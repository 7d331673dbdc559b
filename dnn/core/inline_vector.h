#pragma once

#include <cstddef>
#include <initializer_list>
#include <span>

namespace tiercel {

// A vector with a fixed capacity and no allocation. Exceeding the capacity is a bug in the caller,
// who checks sizes that come from a model first.
template <class T, int kCapacity>
class InlineVector {
 public:
  using value_type = T;
  using const_iterator = const T*;

  InlineVector() = default;
  InlineVector(std::initializer_list<T> items) : InlineVector(std::span(items)) {}
  explicit InlineVector(std::span<const T> items) {
    for (const T& item : items) push_back(item);
  }
  InlineVector(int count, const T& item) { resize(count, item); }

  static constexpr int capacity() { return kCapacity; }
  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  bool full() const { return size_ == kCapacity; }

  T* data() { return items_; }
  const T* data() const { return items_; }
  T* begin() { return items_; }
  const T* begin() const { return items_; }
  T* end() { return items_ + size_; }
  const T* end() const { return items_ + size_; }
  T& operator[](std::ptrdiff_t index) { return items_[index]; }
  const T& operator[](std::ptrdiff_t index) const { return items_[index]; }
  T& back() { return items_[size_ - 1]; }
  const T& back() const { return items_[size_ - 1]; }

  void push_back(const T& item) {
    if (size_ >= kCapacity) __builtin_trap();
    items_[size_++] = item;
  }
  void pop_back() { --size_; }
  void clear() { size_ = 0; }
  void resize(int count, const T& item = T()) {
    while (size_ < count) push_back(item);
    size_ = count;
  }

  friend bool operator==(const InlineVector& a, const InlineVector& b) {
    if (a.size_ != b.size_) return false;
    for (int i = 0; i < a.size_; ++i) {
      if (!(a[i] == b[i])) return false;
    }
    return true;
  }

 private:
  T items_[kCapacity] = {};
  int size_ = 0;
};

}  // namespace tiercel
