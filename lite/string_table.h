#pragma once

#include <cstdint>
#include <string_view>

#include "dnn/core/vector.h"

namespace tiercel::lite {

// Numbers strings so that equal ones get equal numbers. A table with a base continues the base's
// numbers. A base has no base itself, is not empty, and does not change meanwhile.
class StringTable {
 public:
  explicit StringTable(Allocator& host, const StringTable* base = nullptr)
      : base_(base), text_(host), ends_(host), buckets_(host) {}

  int64_t size() const { return first() + static_cast<int64_t>(ends_.size()); }
  // `text` does not lie in this table.
  Result<int64_t> Intern(std::string_view text);
  // Followed by a zero byte, and valid until the next Intern.
  Result<std::string_view> Find(int64_t number) const;
  // Keeps the capacity.
  void Clear();

 private:
  int64_t first() const { return base_ != nullptr ? base_->size() : 0; }
  std::string_view Own(size_t index) const;
  // The bucket that has `text`, or else the empty one where it belongs. There are buckets.
  size_t& BucketOf(std::string_view text) const;
  Status Grow();

  const StringTable* base_;
  Vector<char> text_;
  Vector<size_t> ends_;     // In `text_`, past each string's zero byte.
  Vector<size_t> buckets_;  // An index into `ends_` plus 1, or 0. At most half are in use.
};

}  // namespace tiercel::lite
