#include "text/unicode/text_buffer.h"

#include <utf8proc.h>

#include <algorithm>

namespace tiercel::text {

Status TextBuffer::status() const {
  if (failure_ == StatusCode::kOk) return {};
  if (failure_ == StatusCode::kOutOfMemory) return Error(failure_, "out of host memory for text");
  return Error(failure_, "the text would grow past its limit of %zu bytes", limit_);
}

void TextBuffer::DropFront(size_t count) {
  size_ -= count;
  if (size_ != 0) std::memmove(data(), data() + count, size_);
}

bool TextBuffer::Grow(size_t count) {
  if (failure_ != StatusCode::kOk) return false;
  if (count > limit_ || size_ + count > limit_) {
    failure_ = StatusCode::kInvalidArgument;
    return false;
  }
  Buffer larger;
  if (!larger.Reserve(*allocator_, std::max(size_ + count, 2 * size_ + 64)).ok()) {
    failure_ = StatusCode::kOutOfMemory;
    return false;
  }
  if (size_ != 0) std::memcpy(larger.data(), data(), size_);
  storage_ = std::move(larger);
  return true;
}

void TextBuffer::AppendWide(char32_t character) {
  uint8_t bytes[4];
  const size_t size = utf8proc_encode_char(static_cast<int32_t>(character), bytes);
  Append({reinterpret_cast<const char*>(bytes), size});
}

}  // namespace tiercel::text
