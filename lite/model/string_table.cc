#include "lite/model/string_table.h"

#include <algorithm>
#include <cinttypes>
#include <cstring>
#include <span>

#include "serialization/format/header.h"

namespace tiercel::lite {

std::string_view StringTable::Own(size_t index) const {
  return {text_.data() + entries_[index].begin, entries_[index].size};
}

size_t& StringTable::BucketOf(std::string_view text) const {
  for (size_t probe = format::Checksum(std::as_bytes(std::span(text)));; ++probe) {
    size_t& bucket = buckets_[probe % buckets_.size()];
    if (bucket == 0 || Own(bucket - 1) == text) return bucket;
  }
}

void StringTable::FillBuckets() {
  std::ranges::fill(buckets_, 0);
  for (size_t i = 0; i < live_count_; ++i) BucketOf(Own(order_[i])) = order_[i] + 1;
}

Result<int64_t> StringTable::Intern(std::string_view text) {
  if (base_ != nullptr) {
    if (const size_t known = base_->BucketOf(text)) return static_cast<int64_t>(known - 1);
  }
  if (2 * (live_count_ + 1) > buckets_.size()) {
    TIERCEL_TRY(buckets_.Resize(4 * (live_count_ + 1)));
    FillBuckets();
  }
  size_t& bucket = BucketOf(text);
  if (bucket == 0) {
    if (live_count_ == entries_.size()) {
      TIERCEL_TRY(entries_.Reserve(live_count_ + 1));
      TIERCEL_TRY(order_.Append(live_count_));
      TIERCEL_TRY(entries_.Append({}));
    }
    const size_t begin = text_.size();
    TIERCEL_TRY(text_.Resize(begin + text.size() + 1));
    std::ranges::copy(text, text_.begin() + begin);
    const size_t index = order_[live_count_++];
    entries_[index] = {.begin = begin, .size = text.size(), .is_live = true};
    bucket = index + 1;
  }
  return first() + static_cast<int64_t>(bucket - 1);
}

Result<std::string_view> StringTable::Find(int64_t number) const {
  if (number >= 0 && number < first()) return base_->Own(number);
  if (number >= 0 && number < size() && entries_[number - first()].is_live) {
    return Own(number - first());
  }
  return Error(StatusCode::kInvalidModel, "there is no string number %" PRId64, number);
}

void StringTable::Clear() {
  text_.clear();
  entries_.clear();
  order_.clear();
  live_count_ = 0;
  buckets_.clear();
}

size_t StringTable::bytes() const {
  return text_.size() + live_count_ * (sizeof(Entry) + 4 * sizeof(size_t));
}

void StringTable::Mark(int64_t number) {
  if (number >= first() && number < size()) entries_[number - first()].is_marked = true;
}

void StringTable::Sweep(size_t kept) {
  size_t count = 0;
  size_t end = 0;
  for (size_t i = 0; i < live_count_; ++i) {
    Entry& entry = entries_[order_[i]];
    entry.is_live = std::exchange(entry.is_marked, false) || i < kept;
    if (!entry.is_live) continue;
    std::memmove(text_.data() + end, text_.data() + entry.begin, entry.size + 1);
    entry.begin = end;
    end += entry.size + 1;
    std::swap(order_[count++], order_[i]);
  }
  while (text_.size() > end) text_.pop_back();
  live_count_ = count;
  FillBuckets();
}

}  // namespace tiercel::lite
