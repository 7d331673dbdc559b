#include "dnn/cuda/runtime/source.h"

#include <cstdarg>
#include <cstdio>

namespace tiercel::cuda {

void Source::Add(const char* format, ...) {
  if (size_ >= kCapacity) return;
  va_list arguments;
  va_start(arguments, format);
  size_ += static_cast<size_t>(std::vsnprintf(text_ + size_, kCapacity - size_, format, arguments));
  va_end(arguments);
}

Result<const char*> Source::text() const {
  if (size_ >= kCapacity) return Error(StatusCode::kInternal, "a generated kernel is too long");
  return static_cast<const char*>(text_);
}

}  // namespace tiercel::cuda
