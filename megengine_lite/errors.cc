#include "megengine_lite/errors.h"

#include <array>
#include <cstdio>

#include "lite-c/global_c.h"

namespace tiercel::megengine_lite {
namespace {

// Of a fixed size, so that a lack of memory can be reported.
thread_local std::array<char, 2048> last_error = {};

}  // namespace

void Fail(const std::string& message, tiercel_code code) { throw Failure(code, message); }

void Fail(const Status& status) {
  Fail(status.message(), static_cast<tiercel_code>(status.code()));
}

int Report(const char* function, const char* message) noexcept {
  size_t size = std::snprintf(last_error.data(), last_error.size(), "%s: ", function);
  // Names come from files, and Lite's wrappers throw on a message that is not UTF-8.
  for (const unsigned char byte : std::string_view(message)) {
    const size_t room = last_error.size() - size;
    if (room < sizeof("\\xff")) break;
    size +=
        std::snprintf(&last_error[size], room, byte < ' ' || byte > '~' ? "\\x%02x" : "%c", byte);
  }
  return -1;
}

}  // namespace tiercel::megengine_lite

using tiercel::megengine_lite::last_error;

const char* LITE_get_last_error() { return last_error.data(); }
ErrorCode LITE_get_last_error_code() { return last_error[0] != 0 ? LITE_INTERNAL_ERROR : OK; }
void LITE_clear_last_error() { last_error[0] = 0; }
