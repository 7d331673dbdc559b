#include "dnn/core/status.h"

#include <cstdarg>
#include <cstdio>
#include <cstdlib>

// Messages come from malloc, not from an Allocator: they report that allocator's exhaustion, and
// they outlive the Model that owns it.

namespace tiercel {
namespace {

// Windows has no vasprintf.
[[gnu::format(printf, 1, 0)]] char* Format(const char* format, va_list arguments) {
  va_list copy;
  va_copy(copy, arguments);
  const int length = std::vsnprintf(nullptr, 0, format, copy);
  va_end(copy);
  if (length < 0) return nullptr;
  const size_t bytes = static_cast<size_t>(length) + 1;
  auto* text = static_cast<char*>(std::malloc(bytes));
  if (text != nullptr) std::vsnprintf(text, bytes, format, arguments);
  return text;
}

}  // namespace

const char* Status::message() const {
  if (ok()) return "ok";
  return message_ != nullptr ? message_ : "(no memory was left for this error's message)";
}

Status Status::In(const char* format, ...) && {
  if (ok()) return {};
  va_list arguments;
  va_start(arguments, format);
  char* context = Format(format, arguments);
  va_end(arguments);
  if (context == nullptr) return std::move(*this);
  Status joined = Error(code_, "%s: %s", context, message());
  std::free(context);
  return joined;
}

Status Status::As(StatusCode code) && {
  if (!ok()) code_ = code;
  return std::move(*this);
}

void Status::FreeMessage() { std::free(message_); }

Status Error(StatusCode code, const char* format, ...) {
  Status status;
  status.code_ = code;
  va_list arguments;
  va_start(arguments, format);
  status.message_ = Format(format, arguments);
  va_end(arguments);
  return status;
}

}  // namespace tiercel
