#include "tools/serve/router.h"

#include <algorithm>
#include <cctype>
#include <utility>

#include "tools/serve/kserve.h"
#include "tools/serve/system.h"

namespace tiercel::serve {
namespace {

bool EqualIgnoringCase(std::string_view a, std::string_view b) {
  const auto lower = [](unsigned char c) { return std::tolower(c); };
  return std::ranges::equal(a, b, {}, lower, lower);
}

bool ConsumePrefix(std::string_view& text, std::string_view prefix) {
  const bool found = text.starts_with(prefix);
  if (found) text.remove_prefix(prefix.size());
  return found;
}

std::string_view ConsumeSegment(std::string_view& path) {
  const std::string_view segment = path.substr(0, path.find('/'));
  path.remove_prefix(segment.size());
  return segment;
}

// A page can point a name of its own at this machine, and is then taken for the server's own. So
// only names that no stranger controls will do.
bool IsOwnHost(std::string_view header, const Options& options) {
  const char end = ConsumePrefix(header, "[") ? ']' : ':';
  const std::string host(header.substr(0, header.find(end)));
  const auto matches = [&](std::string_view name) { return EqualIgnoringCase(host, name); };
  return host.empty() || IsAddress(host) || matches("localhost") || matches(options.host) ||
         std::ranges::any_of(options.allowed_hosts, matches);
}

// Its time does not tell how much of the key was right.
bool HasKey(std::string_view authorization, std::string_view key) {
  constexpr std::string_view kScheme = "Bearer ";
  if (!EqualIgnoringCase(authorization.substr(0, kScheme.size()), kScheme)) return false;
  const std::string_view given = authorization.substr(kScheme.size());
  volatile size_t difference = given.size() ^ key.size();
  for (size_t i = 0; i < given.size(); ++i)
    difference = difference | static_cast<unsigned char>(given[i] ^ key[i % key.size()]);
  return difference == 0;
}

Route Refuse(HttpStatus status, const std::string& cause) {
  return {.answer = ErrorResponse(status, cause)};
}

Route WithHeader(Route route, const char* name, const char* value) {
  route.answer.headers.emplace_back(name, value);
  return route;
}

Route NothingAt(std::string_view path) {
  return Refuse(kNotFound, "there is nothing at " + std::string(path));
}

Route MatchModel(std::string_view path, std::string_view rest, const Options& options) {
  if (options.models.empty()) return Refuse(kNotFound, "only models of text are served, at /v1");
  const std::string name(ConsumeSegment(rest));
  const auto model = std::ranges::find(options.models, name, &ModelSource::name);
  if (model == options.models.end()) {
    std::string names;
    for (const ModelSource& known : options.models) names += "'" + known.name + "', ";
    return Refuse(kNotFound, "expected one of the models " + names + "found '" + name + "'");
  }
  if (ConsumePrefix(rest, "/versions/")) {
    if (const std::string version(ConsumeSegment(rest)); version != kserve::kModelVersion) {
      return Refuse(kNotFound, std::string("expected version ") + kserve::kModelVersion +
                                   ", found '" + version + "'");
    }
  }
  const size_t index = model - options.models.begin();
  if (rest.empty()) return {Endpoint::kMetadata, index};
  if (rest == "/ready") return {Endpoint::kReady, index};
  if (rest == "/infer") return {Endpoint::kInfer, index};
  return NothingAt(path);
}

Route MatchPath(std::string_view path, const Options& options) {
  if (std::string_view rest = path; ConsumePrefix(rest, "/v2/models/"))
    return MatchModel(path, rest, options);
  if (path == "/v2") return {.answer = kserve::DescribeServer()};
  if (path == "/v2/health/live") return {.answer = {kOk, R"({"live":true})"}};
  if (path == "/v2/health/ready") return {Endpoint::kReady};
  if (path == "/metrics") return {Endpoint::kMetrics};
  if (path == "/v1/models") return {Endpoint::kTextModels};
  if (std::string_view name = path; ConsumePrefix(name, "/v1/models/"))
    return {.endpoint = Endpoint::kTextModels, .text_model = std::string(name)};
  if (path == "/v1/chat/completions") return {Endpoint::kChat};
  if (path == "/v1/completions") return {Endpoint::kComplete};
  if (path == "/v1/embeddings") return {Endpoint::kEmbed};
  if (path == "/rerank" || path == "/v1/rerank") return {Endpoint::kRerank};
  return NothingAt(path);
}

Route CheckAndMatch(const RequestHead& head, const Options& options) {
  std::string_view path = head.target.substr(0, head.target.find('?'));
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);

  if (!head.header("origin").empty())
    return Refuse(kForbidden, "web pages may not call this server, and the request has an Origin");
  if (options.api_key.empty()) {
    if (const std::string_view host = head.header("host"); !IsOwnHost(host, options))
      return Refuse(kForbidden, "the Host '" + std::string(host) + "' needs --allow-host");
  } else if (!path.starts_with("/v2/health/") &&
             !HasKey(head.header("authorization"), options.api_key)) {
    return WithHeader(Refuse(kUnauthorized, "expected 'Authorization: Bearer' and the API key"),
                      "WWW-Authenticate", "Bearer");
  }

  Route route = MatchPath(path, options);
  if (route.answer.status != kOk) return route;
  const char* method = route.takes_job() ? "POST" : "GET";
  if (head.method != method) {
    const std::string cause =
        std::string("expected ") + method + ", found " + std::string(head.method);
    return WithHeader(Refuse(kMethodNotAllowed, cause), "Allow", method);
  }
  const std::string_view encoding = head.header("content-encoding");
  if (!encoding.empty() && !EqualIgnoringCase(encoding, "identity")) {
    return Refuse(kUnsupportedMediaType,
                  "expected a body that is not compressed, found " + std::string(encoding));
  }
  return route;
}

}  // namespace

Route FindRoute(const RequestHead& head, const Options& options) {
  Route route = CheckAndMatch(head, options);
  route.is_openai = head.target.starts_with("/v1/") || head.target.starts_with("/rerank");
  return route;
}

std::optional<Response> CheckBodySize(uint64_t size, const Options& options) {
  if (size <= options.max_body) return std::nullopt;
  return ErrorResponse(kContentTooLarge, "expected at most " + std::to_string(options.max_body) +
                                             " bytes (--max-body), found " + std::to_string(size));
}

}  // namespace tiercel::serve
