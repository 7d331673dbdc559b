// Answers and errors, whatever carries them.
#pragma once

#include <exception>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tiercel::serve {

enum HttpStatus : int {
  kOk = 200,
  kBadRequest = 400,
  kUnauthorized = 401,
  kForbidden = 403,
  kNotFound = 404,
  kMethodNotAllowed = 405,
  kRequestTimeout = 408,
  kContentTooLarge = 413,
  kUnsupportedMediaType = 415,
  kHeadersTooLarge = 431,
  kClientClosed = 499,  // nginx's. It is counted, but there is no one to send it to.
  kInternalError = 500,
  kUnavailable = 503,
  kGatewayTimeout = 504,
};

struct Response {
  int status = kOk;
  std::string body;
  std::string content_type = "application/json";
  std::vector<std::pair<std::string, std::string>> headers;
};

// A request that cannot be served. The message is for its sender, and may quote it.
class Refusal : public std::runtime_error {
 public:
  explicit Refusal(const std::string& cause, HttpStatus status = kBadRequest)
      : std::runtime_error(cause), status_(status) {}
  HttpStatus status() const { return status_; }

 private:
  HttpStatus status_;
};

// {"error": cause}
Response ErrorResponse(HttpStatus status, std::string_view cause);
// With the status that suits a Refusal, an Error of the runtime or any other exception.
Response ErrorResponse(const std::exception& error);
// Gives one of those OpenAI's form.
Response AsOpenAiError(Response error);

}  // namespace tiercel::serve
