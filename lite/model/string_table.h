#pragma once

#include <cstdint>
#include <string_view>

#include "dnn/core/vector.h"

namespace tiercel::lite {

// Numbers strings so that equal ones get equal numbers, counting up unless some were swept. A table
// with a base continues the base's numbers. A base has no base itself, is not empty, and does not
// change meanwhile.
class StringTable {
 public:
  explicit StringTable(Allocator& host, const StringTable* base = nullptr)
      : base_(base), text_(host), entries_(host), order_(host), buckets_(host) {}

  int64_t size() const { return first() + static_cast<int64_t>(entries_.size()); }
  // `text` does not lie in this table.
  Result<int64_t> Intern(std::string_view text);
  // Followed by a zero byte, and valid until the next Intern or Sweep.
  Result<std::string_view> Find(int64_t number) const;
  // Keeps the capacity.
  void Clear();

  // Of its own strings.
  size_t live_count() const { return live_count_; }
  size_t bytes() const;
  // Spares a string from the next Sweep. Any number may be given.
  void Mark(int64_t number);
  // Frees the unmarked strings, but for the `kept` oldest. Their numbers are given out again.
  void Sweep(size_t kept);

 private:
  struct Entry {
    size_t begin = 0;  // In `text_`.
    size_t size = 0;
    bool is_live = false;
    bool is_marked = false;
  };

  int64_t first() const { return base_ != nullptr ? base_->size() : 0; }
  std::string_view Own(size_t index) const;
  // The bucket that has `text`, or else the empty one where it belongs. There are buckets.
  size_t& BucketOf(std::string_view text) const;
  void FillBuckets();

  const StringTable* base_;
  Vector<char> text_;  // The live strings, oldest first, each with a zero byte.
  Vector<Entry> entries_;
  Vector<size_t> order_;  // Each entry's index: the live ones, oldest first, and then the free.
  size_t live_count_ = 0;
  Vector<size_t> buckets_;  // An index into `entries_` plus 1, or 0. At most half are in use.
};

}  // namespace tiercel::lite
