#include "lite/string_table.h"

#include <algorithm>
#include <cinttypes>
#include <span>

#include "serialization/format/header.h"

namespace tiercel::lite {

std::string_view StringTable::Own(size_t index) const {
  const size_t begin = index == 0 ? 0 : ends_[index - 1];
  return {text_.data() + begin, ends_[index] - begin - 1};
}

size_t& StringTable::BucketOf(std::string_view text) const {
  for (size_t probe = format::Checksum(std::as_bytes(std::span(text)));; ++probe) {
    size_t& bucket = buckets_[probe % buckets_.size()];
    if (bucket == 0 || Own(bucket - 1) == text) return bucket;
  }
}

Status StringTable::Grow() {
  TIERCEL_TRY(buckets_.Resize(4 * (ends_.size() + 1)));
  std::ranges::fill(buckets_, 0);
  for (size_t index = 0; index < ends_.size(); ++index) BucketOf(Own(index)) = index + 1;
  return {};
}

Result<int64_t> StringTable::Intern(std::string_view text) {
  if (base_ != nullptr) {
    if (const size_t known = base_->BucketOf(text)) return static_cast<int64_t>(known - 1);
  }
  if (2 * (ends_.size() + 1) > buckets_.size()) TIERCEL_TRY(Grow());
  size_t& bucket = BucketOf(text);
  if (bucket == 0) {
    const size_t begin = text_.size();
    TIERCEL_TRY(ends_.Reserve(ends_.size() + 1));
    TIERCEL_TRY(text_.Resize(begin + text.size() + 1));
    std::ranges::copy(text, text_.begin() + begin);
    TIERCEL_TRY(ends_.Append(text_.size()));
    bucket = ends_.size();
  }
  return first() + static_cast<int64_t>(bucket - 1);
}

Result<std::string_view> StringTable::Find(int64_t number) const {
  if (number < 0 || number >= size()) {
    return Error(StatusCode::kInvalidModel, "there is no string number %" PRId64, number);
  }
  return number < first() ? base_->Own(number) : Own(number - first());
}

void StringTable::Clear() {
  text_.clear();
  ends_.clear();
  buckets_.clear();
}

}  // namespace tiercel::lite
