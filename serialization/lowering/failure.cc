#include "serialization/lowering/failure.h"

#include <cstdarg>
#include <cstdio>

namespace tiercel::lowering {
namespace {

std::string Format(const char* format, va_list arguments) {
  char text[2048];
  std::vsnprintf(text, sizeof(text), format, arguments);
  return text;
}

}  // namespace

void Invalid(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::string message = Format(format, arguments);
  va_end(arguments);
  throw Failure{StatusCode::kInvalidModel, std::move(message)};
}

void Unsupported(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::string message = Format(format, arguments);
  va_end(arguments);
  throw Failure{StatusCode::kUnsupported, std::move(message)};
}

void Throw(const Status& failure) { throw Failure{failure.code(), failure.message()}; }

}  // namespace tiercel::lowering
