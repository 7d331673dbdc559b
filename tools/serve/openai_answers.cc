#include "tools/serve/openai_answers.h"

#include <algorithm>
#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <charconv>
#include <cmath>
#include <ctime>
#include <format>
#include <numeric>
#include <random>
#include <utility>

#include "tools/serve/json_text.h"

namespace tiercel::serve::openai {
namespace {

constexpr const char* kLastEvent = "data: [DONE]\n\n";

void AddItem(std::string& list, std::string_view item) {
  if (!list.empty() && !item.empty()) list += ',';
  list += item;
}

std::string Event(const std::string& data) { return "data: " + data + "\n\n"; }

void RequireFinite(float value) {
  if (!std::isfinite(value)) throw Refusal("the model's result is not finite", kInternalError);
}

void AddNumber(std::string& list, float value) {
  RequireFinite(value);
  char digits[32];
  AddItem(list, {digits, std::to_chars(digits, std::end(digits), value).ptr});
}

std::string Number(float value) {
  std::string text;
  AddNumber(text, value);
  return text;
}

// OpenAI's stand-in for a token that is all but impossible.
std::string Logprob(float value) { return Number(std::max(value, -9999.0F)); }

std::string Base64(std::span<const float> values) {
  namespace iterators = boost::archive::iterators;
  using Digits = iterators::base64_from_binary<iterators::transform_width<const char*, 6, 8>>;
  const auto* bytes = reinterpret_cast<const char*>(values.data());
  std::string text(Digits(bytes), Digits(bytes + values.size_bytes()));
  return text.append((4 - text.size() % 4) % 4, '=');
}

std::string ChatEntry(const std::string& token, float logprob) {
  std::string bytes;
  for (const unsigned char byte : token) AddItem(bytes, std::to_string(byte));
  return std::format(R"("token":{},"logprob":{},"bytes":[{}])", Quoted(token), Logprob(logprob),
                     bytes);
}

std::string EncoderUsage(size_t tokens) {
  return std::format(R"("usage":{{"prompt_tokens":{0},"total_tokens":{0}}})", tokens);
}

}  // namespace

std::string DescribeModel(const std::string& name, int64_t created) {
  return std::format(R"({{"id":{},"object":"model","created":{},"owned_by":"tiercel"}})",
                     Quoted(name), created);
}

Response ListModels(const std::vector<std::string>& descriptions) {
  std::string list;
  for (const std::string& description : descriptions) AddItem(list, description);
  return {kOk, R"({"object":"list","data":[)" + list + "]}"};
}

CompletionWriter::CompletionWriter(const CompletionRequest& request, const std::string& model,
                                   Tokenizer tokenizer)
    : tokenizer_(std::move(tokenizer)),
      is_chat_(request.is_chat),
      streams_(request.streams),
      streams_usage_(request.streams_usage),
      has_logprobs_(request.options.logprobs.has_value()),
      choices_per_prompt_(request.choices_per_prompt),
      choices_(request.prompts.size() * choices_per_prompt_),
      offsets_(choices_.size()),
      has_begun_(choices_.size()) {
  thread_local std::mt19937_64 random(std::random_device{}());
  const char* chat_object = streams_ ? "chat.completion.chunk" : "chat.completion";
  opening_ =
      std::format(R"({{"id":"{}-{:016x}","object":"{}","created":{},"model":{},"choices":)",
                  is_chat_ ? "chatcmpl" : "cmpl", random(),
                  is_chat_ ? chat_object : "text_completion", std::time(nullptr), Quoted(model));
}

void CompletionWriter::AddLogprobs(const Reply& piece, size_t& offset, Choice& choice) const {
  for (size_t i = 0; i < piece.logprobs.size(); ++i) {
    const std::string token = tokenizer_.TokenBytes(piece.tokens[i]);
    std::string likeliest;
    for (const auto& [id, logprob] : piece.top_logprobs[i]) {
      const std::string other = tokenizer_.TokenBytes(id);
      AddItem(likeliest, is_chat_ ? "{" + ChatEntry(other, logprob) + "}"
                                  : Quoted(other) + ":" + Logprob(logprob));
    }
    if (is_chat_) {
      AddItem(choice.entries, "{" + ChatEntry(token, piece.logprobs[i]) + R"(,"top_logprobs":[)" +
                                  likeliest + "]}");
      continue;
    }
    AddItem(choice.tokens, Quoted(token));
    AddItem(choice.logprobs, Logprob(piece.logprobs[i]));
    AddItem(choice.likeliest, "{" + likeliest + "}");
    AddItem(choice.offsets, std::to_string(offset));
    offset += std::ranges::count_if(token, [](char byte) { return (byte & 0xc0) != 0x80; });
  }
}

std::string CompletionWriter::ChoiceJson(size_t index, const Choice& choice, bool is_first) const {
  std::string content = R"("text":)" + Quoted(choice.text);
  if (is_chat_) {
    content = std::format(R"("{}":{{{}"content":{}}})", streams_ ? "delta" : "message",
                          is_first ? R"("role":"assistant",)" : "", Quoted(choice.text));
  }
  std::string logprobs = "null";
  if (has_logprobs_ && is_chat_) logprobs = R"({"content":[)" + choice.entries + "]}";
  if (has_logprobs_ && !is_chat_) {
    logprobs = std::format(
        R"({{"tokens":[{}],"token_logprobs":[{}],"top_logprobs":[{}],"text_offset":[{}]}})",
        choice.tokens, choice.logprobs, choice.likeliest, choice.offsets);
  }
  const char* ending = choice.finish_reason == TIERCEL_FINISH_STOP ? R"("stop")" : R"("length")";
  return std::format(R"({{"index":{},{},"logprobs":{},"finish_reason":{}}})", index, content,
                     logprobs, choice.finish_reason == TIERCEL_UNFINISHED ? "null" : ending);
}

std::string CompletionWriter::UsageJson() const {
  return std::format(R"("usage":{{"prompt_tokens":{},"completion_tokens":{},"total_tokens":{},)"
                     R"("prompt_tokens_details":{{"cached_tokens":{}}}}})",
                     prompt_tokens_, completion_tokens_, prompt_tokens_ + completion_tokens_,
                     cached_tokens_);
}

std::string CompletionWriter::Add(size_t index, const Reply& piece) {
  const bool ends = piece.finish_reason != TIERCEL_UNFINISHED;
  completion_tokens_ += piece.tokens.size();
  if (ends && index % choices_per_prompt_ == 0) {
    prompt_tokens_ += piece.prompt_tokens;
    cached_tokens_ += piece.cached_tokens;
  }
  Choice alone;
  Choice& choice = streams_ ? alone : choices_[index];
  const auto size = [&] {
    return choice.text.size() + choice.entries.size() + choice.likeliest.size();
  };
  const size_t before = size();
  choice.text += piece.text;
  choice.finish_reason = piece.finish_reason;
  AddLogprobs(piece, offsets_[index], choice);
  if (!streams_) held_bytes_ += size() - before;
  if (!streams_ || (size() == 0 && !ends)) return {};
  const bool is_first = !has_begun_[index];
  has_begun_[index] = true;
  return Event(opening_ + "[" + ChoiceJson(index, choice, is_first) + "]}");
}

Response CompletionWriter::Finish() const {
  if (streams_)
    return {kOk, (streams_usage_ ? Event(opening_ + "[]," + UsageJson() + "}") : "") + kLastEvent};
  std::string choices;
  for (size_t i = 0; i < choices_.size(); ++i) AddItem(choices, ChoiceJson(i, choices_[i], true));
  return {kOk, opening_ + "[" + choices + "]," + UsageJson() + "}"};
}

Response CompletionWriter::Abort(const Response& error) {
  return {error.status, Event(AsOpenAiError(error).body) + kLastEvent};
}

Response EncodeEmbeddings(const std::string& model, const EncoderRequest& request,
                          std::span<const float> vectors, size_t tokens) {
  const size_t size = vectors.size() / request.texts.size();
  std::string data;
  for (size_t i = 0; i < request.texts.size(); ++i) {
    const std::span<const float> vector = vectors.subspan(i * size, size);
    std::string numbers;
    for (const float value : vector)
      request.wants_base64 ? RequireFinite(value) : AddNumber(numbers, value);
    AddItem(data,
            std::format(R"({{"object":"embedding","index":{},"embedding":{}}})", i,
                        request.wants_base64 ? '"' + Base64(vector) + '"' : '[' + numbers + ']'));
  }
  return {kOk, std::format(R"({{"object":"list","model":{},"data":[{}],{}}})", Quoted(model), data,
                           EncoderUsage(tokens))};
}

Response EncodeRanking(const std::string& model, const EncoderRequest& request,
                       std::span<const float> scores, size_t tokens) {
  std::vector<std::string> numbers;
  for (const float score : scores) numbers.push_back(Number(score));
  std::vector<size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](size_t a, size_t b) { return scores[a] > scores[b]; });
  order.resize(std::min(order.size(), request.top_n));
  std::string results;
  for (const size_t i : order) {
    const std::string document =
        request.returns_documents ? R"(,"document":{"text":)" + Quoted(request.texts[i]) + "}" : "";
    AddItem(results,
            std::format(R"({{"index":{},"relevance_score":{}{}}})", i, numbers[i], document));
  }
  return {kOk, std::format(R"({{"model":{},"results":[{}],{}}})", Quoted(model), results,
                           EncoderUsage(tokens))};
}

}  // namespace tiercel::serve::openai
