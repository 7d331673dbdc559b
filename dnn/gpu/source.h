#pragma once

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>

#include "dnn/core/status.h"

namespace tiercel::gpu {

// A file that generated kernels may include.
struct Include {
  const char* path;
  const char* text;
};
using Includes = std::span<const Include>;

// A number as a piece for Source::Append.
class Decimal {
 public:
  explicit Decimal(int64_t number)
      : size_(std::to_chars(digits_, std::end(digits_), number).ptr - digits_) {}
  operator std::string_view() const { return {digits_, size_}; }

 private:
  char digits_[20];
  size_t size_;
};

// The text of a generated kernel: a few definitions, then the #include of a kernel that uses them.
// Nothing that a model names may be written here; only numbers, types and instructions.
class Source {
 public:
  Source() { text_[0] = '\0'; }

  [[gnu::format(printf, 2, 3)]] void Add(const char* format, ...);
  // Many times quicker than Add, for the lines that each step of each plan writes.
  void Append(std::initializer_list<std::string_view> pieces);

  // Fails if the text did not fit.
  Result<const char*> text() const;

 private:
  // The longest scalar program takes about 5 KB, and a group has four.
  static constexpr size_t kCapacity = size_t{32} << 10;

  char text_[kCapacity];
  size_t size_ = 0;
};

}  // namespace tiercel::gpu
