#include "tools/serve/openai_requests.h"

#include <algorithm>
#include <charconv>
#include <limits>
#include <optional>

#include "tools/serve/request_json.h"
#include "tools/serve/response.h"

namespace tiercel::serve::openai {
namespace {

namespace json = boost::json;

constexpr int64_t kMaxChoices = 128;
constexpr size_t kMaxTexts = 2048;

[[noreturn]] void Expected(std::string_view name, const std::string& what) {
  throw Refusal("'" + std::string(name) + "': expected " + what);
}

std::string ToText(const json::value& value, std::string_view name) {
  if (!value.is_string()) Expected(name, "a string");
  return std::string(value.get_string());
}

int64_t ToInteger(const json::value& value, std::string_view name, int64_t least, int64_t most) {
  const auto number = value.try_to_number<int64_t>();
  if (!number || *number < least || *number > most)
    Expected(name, "an integer from " + std::to_string(least) + " to " + std::to_string(most));
  return *number;
}

float ToReal(const json::value& value, std::string_view name) {
  if (!value.is_number()) Expected(name, "a number");
  constexpr double kLargest = std::numeric_limits<float>::max();
  return static_cast<float>(std::clamp(value.to_number<double>(), -kLargest, kLargest));
}

// The members of an object, of which null stands for one that is left out.
class Fields {
 public:
  Fields(const json::value& value, std::string_view name) : object_(value.if_object()) {
    if (object_ == nullptr) Expected(name, "an object");
  }

  const json::value* Find(const char* name) const {
    const json::value* value = object_->if_contains(name);
    return value != nullptr && !value->is_null() ? value : nullptr;
  }
  const json::value& Require(const char* name) const {
    if (Find(name) == nullptr) Expected(name, "a value, found none");
    return *Find(name);
  }
  std::string Text(const char* name) const { return Find(name) ? ToText(*Find(name), name) : ""; }
  bool Flag(const char* name) const {
    if (Find(name) != nullptr && !Find(name)->is_bool()) Expected(name, "true or false");
    return Find(name) != nullptr && Find(name)->get_bool();
  }
  std::optional<float> Real(const char* name) const {
    return Find(name) ? std::optional(ToReal(*Find(name), name)) : std::nullopt;
  }
  std::optional<int64_t> Integer(const char* name, int64_t least, int64_t most = INT32_MAX) const {
    return Find(name) ? std::optional(ToInteger(*Find(name), name, least, most)) : std::nullopt;
  }
  // Of a feature that is not there. Clients send its harmless values unasked.
  void RefuseUnless(const char* name, std::initializer_list<json::value_ref> harmless) const {
    const json::array values(harmless);
    if (Find(name) != nullptr && std::ranges::count(values, *Find(name)) == 0)
      throw Refusal(std::string("'") + name + "' is not supported");
  }

 private:
  const json::object* object_;
};

// One string, or an array of them.
std::vector<std::string> ToTexts(const json::value& value, const char* name) {
  if (value.is_string()) return {ToText(value, name)};
  if (!value.is_array()) Expected(name, "a string or an array of strings");
  if (value.get_array().size() > kMaxTexts)
    Expected(name, "at most " + std::to_string(kMaxTexts) + " strings");
  std::vector<std::string> texts;
  for (const json::value& item : value.get_array()) texts.push_back(ToText(item, name));
  return texts;
}

std::map<int32_t, float> ToBiases(const json::value& value) {
  if (!value.is_object()) Expected("logit_bias", "an object");
  std::map<int32_t, float> biases;
  for (const auto& [key, bias] : value.get_object()) {
    int32_t token = 0;
    const auto [end, error] = std::from_chars(key.begin(), key.end(), token);
    if (error != std::errc() || end != key.end()) Expected("logit_bias", "token ids as its keys");
    biases[token] = ToReal(bias, "logit_bias");
  }
  return biases;
}

CompletionRequest ReadCommon(const Fields& fields) {
  CompletionRequest request;
  request.model = fields.Text("model");
  request.choices_per_prompt = fields.Integer("n", 1, kMaxChoices).value_or(1);
  request.streams = fields.Flag("stream");
  if (const json::value* given = fields.Find("stream_options"))
    request.streams_usage = Fields(*given, "stream_options").Flag("include_usage");
  GenerateOptions& options = request.options;
  options.max_tokens = fields.Integer("max_tokens", 0);
  options.temperature = fields.Real("temperature");
  options.top_p = fields.Real("top_p");
  options.min_p = fields.Real("min_p");
  // Other servers spell "no limit" as -1.
  if (const auto top_k = fields.Integer("top_k", -1)) options.top_k = std::max<int64_t>(*top_k, 0);
  options.repetition_penalty = fields.Real("repetition_penalty");
  options.presence_penalty = fields.Real("presence_penalty").value_or(0);
  options.frequency_penalty = fields.Real("frequency_penalty").value_or(0);
  options.seed = fields.Integer("seed", INT64_MIN, INT64_MAX);
  options.ignore_eos = fields.Flag("ignore_eos");
  if (const json::value* stop = fields.Find("stop")) options.stop = ToTexts(*stop, "stop");
  if (const json::value* bias = fields.Find("logit_bias")) options.logit_bias = ToBiases(*bias);
  fields.RefuseUnless("response_format", {json::object{{"type", "text"}}});
  return request;
}

// The parser has limited its depth.
ChatValue ToChatValue(const json::value& value, std::string_view key) {
  ChatValue result = {.key = std::string(key)};
  if (value.is_bool() || value.is_int64()) {
    result.kind = value.is_bool() ? TIERCEL_CHAT_BOOL : TIERCEL_CHAT_INTEGER;
    result.integer = value.is_bool() ? int64_t{value.get_bool()} : value.get_int64();
  } else if (value.is_number()) {
    result.kind = TIERCEL_CHAT_REAL;
    result.real = value.to_number<double>();
  } else if (value.is_string()) {
    result.kind = TIERCEL_CHAT_TEXT;
    result.text = value.get_string();
  } else if (value.is_array()) {
    result.kind = TIERCEL_CHAT_LIST;
    for (const json::value& item : value.get_array()) result.items.push_back(ToChatValue(item, ""));
  } else if (value.is_object()) {
    result.kind = TIERCEL_CHAT_MAP;
    for (const auto& [name, item] : value.get_object())
      result.items.push_back(ToChatValue(item, name));
  }
  return result;
}

ChatMessage ToMessage(const json::value& value) {
  const Fields fields(value, "messages");
  fields.RefuseUnless("tool_calls", {json::array()});
  ChatMessage message = {ToText(fields.Require("role"), "role"), ""};
  if (message.role == "developer") message.role = "system";  // Templates know only the older name.
  const json::value& content = fields.Require("content");
  if (!content.is_array()) {
    message.content = ToText(content, "content");
    return message;
  }
  for (const json::value& each : content.get_array()) {
    const Fields part(each, "content");
    if (part.Text("type") != "text") Expected("content", "only parts of the type 'text'");
    if (&each != content.get_array().begin()) message.content += '\n';
    message.content += ToText(part.Require("text"), "text");
  }
  return message;
}

Prompt ToPrompt(const json::value& value) {
  if (!value.is_array()) return ToText(value, "prompt");
  std::vector<int32_t> tokens;
  for (const json::value& token : value.get_array())
    tokens.push_back(static_cast<int32_t>(ToInteger(token, "prompt", 0, INT32_MAX)));
  return tokens;
}

}  // namespace

CompletionRequest ParseChatRequest(std::string_view body) {
  const json::value parsed = ParsePlainJson(body);
  const Fields fields(parsed, "body");
  CompletionRequest request = ReadCommon(fields);
  request.is_chat = true;
  if (const json::value* choice = fields.Find("tool_choice");
      choice == nullptr || *choice != "none")
    fields.RefuseUnless("tools", {json::array()});
  fields.RefuseUnless("functions", {json::array()});
  if (const auto limit = fields.Integer("max_completion_tokens", 0))
    request.options.max_tokens = limit;
  const int64_t likeliest = fields.Integer("top_logprobs", 0, TIERCEL_MAX_TOP_LOGPROBS).value_or(0);
  if (fields.Flag("logprobs")) request.options.logprobs = likeliest;
  if (const json::value* variables = fields.Find("chat_template_kwargs")) {
    if (!variables->is_object()) Expected("chat_template_kwargs", "an object");
    request.options.chat.variables = ToChatValue(*variables, "").items;
  }
  request.options.chat.continue_final_message = fields.Flag("continue_final_message");
  const json::array* given = fields.Require("messages").if_array();
  if (given == nullptr || given->empty()) Expected("messages", "an array of at least one message");
  std::vector<ChatMessage> messages;
  for (const json::value& message : *given) messages.push_back(ToMessage(message));
  request.prompts.emplace_back(std::move(messages));
  return request;
}

CompletionRequest ParseCompletionRequest(std::string_view body) {
  constexpr int32_t kOpenAiMaxTokens = 16;
  const json::value parsed = ParsePlainJson(body);
  const Fields fields(parsed, "body");
  CompletionRequest request = ReadCommon(fields);
  fields.RefuseUnless("echo", {false});
  fields.RefuseUnless("suffix", {""});
  fields.RefuseUnless("best_of", {1, request.choices_per_prompt});
  request.options.max_tokens = request.options.max_tokens.value_or(kOpenAiMaxTokens);
  request.options.logprobs = fields.Integer("logprobs", 0, TIERCEL_MAX_TOP_LOGPROBS);
  const json::value& prompt = fields.Require("prompt");
  const json::array* several = prompt.if_array();
  if (several == nullptr || several->empty() || several->front().is_number()) {
    request.prompts.push_back(ToPrompt(prompt));
    return request;
  }
  if (several->size() * request.choices_per_prompt > kMaxChoices)
    Expected("prompt", "at most " + std::to_string(kMaxChoices) + " choices in all");
  for (const json::value& each : *several) request.prompts.push_back(ToPrompt(each));
  return request;
}

EncoderRequest ParseEmbeddingRequest(std::string_view body) {
  const json::value parsed = ParsePlainJson(body);
  const Fields fields(parsed, "body");
  EncoderRequest request;
  request.model = fields.Text("model");
  request.texts = ToTexts(fields.Require("input"), "input");
  if (request.texts.empty()) Expected("input", "at least one string");
  const std::string format = fields.Text("encoding_format");
  request.wants_base64 = format == "base64";
  if (!request.wants_base64 && !format.empty() && format != "float")
    Expected("encoding_format", "'float' or 'base64'");
  request.dimensions = fields.Integer("dimensions", 1).value_or(0);
  return request;
}

EncoderRequest ParseRerankRequest(std::string_view body) {
  const json::value parsed = ParsePlainJson(body);
  const Fields fields(parsed, "body");
  EncoderRequest request;
  request.model = fields.Text("model");
  request.query = ToText(fields.Require("query"), "query");
  request.texts = ToTexts(fields.Require("documents"), "documents");
  if (request.texts.empty()) Expected("documents", "at least one string");
  request.top_n = fields.Integer("top_n", 1).value_or(INT32_MAX);
  request.returns_documents = fields.Flag("return_documents");
  return request;
}

}  // namespace tiercel::serve::openai
