// Decides from a request's method, target and headers whether it may be served, and by what.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "tools/serve/options.h"
#include "tools/serve/response.h"

namespace tiercel::serve {

struct RequestHead {
  std::string_view method;
  std::string_view target;
  // Takes a name in lower case. Empty if there is no such header.
  std::function<std::string_view(const char* name)> header;
};

enum class Endpoint : uint8_t {
  kAnswered,
  kReady,
  kMetrics,
  kMetadata,
  kTextModels,
  // The rest take a body, as a Job.
  kInfer,
  kChat,
  kComplete,
  kEmbed,
  kRerank,
};

struct Route {
  Endpoint endpoint = Endpoint::kAnswered;
  std::optional<size_t> model;  // Its place in Options::models.
  Response answer;              // For kAnswered: a refusal, or what depends on no model.
  std::string text_model = {};  // The name of the one described or run, if any.
  bool is_openai = false;       // Errors take OpenAI's form.

  bool takes_job() const { return endpoint >= Endpoint::kInfer; }
};

Route FindRoute(const RequestHead& head, const Options& options);

// The answer to a body of that size, if it is too large.
std::optional<Response> CheckBodySize(uint64_t size, const Options& options);

}  // namespace tiercel::serve
