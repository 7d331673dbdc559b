#pragma once

#include <exception>
#include <string>
#include <string_view>

#include "dnn/core/status.h"
#include "tiercel/tensor.hpp"

// Inside this library a failure is thrown as the C++ API's error.

namespace tiercel::megengine_lite {

using Failure = v1::Error;

[[noreturn]] void Fail(const std::string& message, tiercel_code code = TIERCEL_INVALID_ARGUMENT);
[[noreturn]] void Fail(const Status& status);

inline std::string Quoted(std::string_view name) { return "'" + std::string(name) + "'"; }

template <class T>
T* NotNull(T* pointer) {
  if (pointer == nullptr) Fail("expected a pointer, found NULL");
  return pointer;
}

// Sets what LITE_get_last_error gives on this thread, and returns -1.
int Report(const char* function, const char* message) noexcept;

// Runs the body of a C function.
template <class Body>
int Guarded(const char* function, const Body& body) noexcept {
  try {
    body();
    return 0;
  } catch (const std::bad_alloc&) {
    return Report(function, "out of memory");
  } catch (const std::exception& error) {
    return Report(function, error.what());
  }
}

}  // namespace tiercel::megengine_lite
