#include "tools/serve/response.h"

#include <new>

#include "tiercel/tensor.hpp"
#include "tools/serve/json_text.h"

namespace tiercel::serve {
namespace {

HttpStatus StatusOf(tiercel_code code) {
  switch (code) {
    case TIERCEL_INVALID_ARGUMENT:
    case TIERCEL_UNSUPPORTED:
      return kBadRequest;
    case TIERCEL_OUT_OF_MEMORY:
      return kUnavailable;
    case TIERCEL_CANCELLED:
      return kClientClosed;
    case TIERCEL_TIMED_OUT:
      return kGatewayTimeout;
    default:
      return kInternalError;
  }
}

}  // namespace

Response ErrorResponse(HttpStatus status, std::string_view cause) {
  return {status, "{\"error\":" + Quoted(cause) + "}"};
}

Response ErrorResponse(const std::exception& error) {
  if (const auto* refusal = dynamic_cast<const Refusal*>(&error))
    return ErrorResponse(refusal->status(), error.what());
  if (const auto* failure = dynamic_cast<const Error*>(&error))
    return ErrorResponse(StatusOf(failure->code()), error.what());
  if (dynamic_cast<const std::bad_alloc*>(&error) != nullptr)
    return ErrorResponse(kUnavailable, "out of memory");
  return ErrorResponse(kInternalError, error.what());
}

}  // namespace tiercel::serve
