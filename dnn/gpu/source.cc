#include "dnn/gpu/source.h"

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <utility>

namespace tiercel::gpu {

void Source::Add(const char* format, ...) {
  if (size_ >= kCapacity) return;
  va_list arguments;
  va_start(arguments, format);
  size_ += static_cast<size_t>(std::vsnprintf(text_ + size_, kCapacity - size_, format, arguments));
  va_end(arguments);
}

void Source::Append(std::initializer_list<std::string_view> pieces) {
  for (const std::string_view piece : pieces) {
    const size_t start = std::exchange(size_, size_ + piece.size());
    if (size_ >= kCapacity) return;
    *std::ranges::copy(piece, text_ + start).out = '\0';
  }
}

Result<const char*> Source::text() const {
  if (size_ >= kCapacity) return Error(StatusCode::kInternal, "a generated kernel is too long");
  return static_cast<const char*>(text_);
}

}  // namespace tiercel::gpu
