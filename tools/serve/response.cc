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

Response AsOpenAiError(Response error) {
  const size_t start = error.body.find(':') + 1;
  const std::string cause = error.body.substr(start, error.body.size() - start - 1);
  error.body = R"({"error":{"message":)" + cause + R"(,"type":")" +
               (error.status < kInternalError ? "invalid_request_error" : "server_error") +
               R"(","param":null,"code":)" +
               (error.status == kUnauthorized ? R"("invalid_api_key")" : "null") + "}}";
  return error;
}

}  // namespace tiercel::serve
