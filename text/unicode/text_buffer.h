#pragma once

#include <cstring>
#include <string_view>

#include "dnn/core/allocator.h"

namespace tiercel::text {

// Growing text. After a failure to grow it drops what is appended, so a writer checks only once.
class TextBuffer {
 public:
  explicit TextBuffer(Allocator& allocator) : allocator_(&allocator) {}

  std::string_view view() const { return {data(), size_}; }
  size_t size() const { return size_; }
  Status status() const;

  // Empties it and forgets a failure. It then refuses to grow past `limit`.
  void Reset(size_t limit = SIZE_MAX / 4) {
    size_ = 0;
    limit_ = limit;
    failure_ = StatusCode::kOk;
  }

  // `text` does not lie in this buffer.
  void Append(std::string_view text) {
    if (text.empty() || !Fits(text.size())) return;
    std::memcpy(data() + size_, text.data(), text.size());
    size_ += text.size();
  }
  void AppendByte(char byte) {
    if (Fits(1)) data()[size_++] = byte;
  }
  void AppendCharacter(char32_t character) {
    character < 0x80 ? AppendByte(static_cast<char>(character)) : AppendWide(character);
  }
  void DropFront(size_t count);

 private:
  char* data() const { return reinterpret_cast<char*>(storage_.data()); }
  bool Fits(size_t count) { return count <= storage_.size() - size_ || Grow(count); }
  bool Grow(size_t count);
  void AppendWide(char32_t character);

  Allocator* allocator_;
  Buffer storage_;
  size_t size_ = 0;
  size_t limit_ = SIZE_MAX / 4;
  StatusCode failure_ = StatusCode::kOk;
};

}  // namespace tiercel::text
