// Writes the answers of OpenAI's protocol, and those for reranking.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "tiercel/generator.hpp"
#include "tools/serve/openai_requests.h"
#include "tools/serve/response.h"

namespace tiercel::serve::openai {

std::string DescribeModel(const std::string& name, int64_t created);
Response ListModels(const std::vector<std::string>& descriptions);

// The answer to one CompletionRequest, whole or as server-sent events.
class CompletionWriter {
 public:
  CompletionWriter(const CompletionRequest& request, const std::string& model, Tokenizer tokenizer);

  // Takes the next piece of a choice. Gives its events if the answer is streamed.
  std::string Add(size_t index, const Reply& piece);
  // What it holds for an answer that is not streamed.
  size_t held_bytes() const { return held_bytes_; }
  // Once every choice has ended: the whole answer, or the last events.
  Response Finish() const;
  // Ends a stream that has begun.
  static Response Abort(const Response& error);

 private:
  // The parts of a choice, or of one piece of it. Each list is JSON without its brackets.
  struct Choice {
    std::string text;
    std::string entries;  // Of a chat's log-probabilities. The next four are a completion's.
    std::string tokens;
    std::string logprobs;
    std::string likeliest;
    std::string offsets;
    tiercel_finish_reason finish_reason = TIERCEL_UNFINISHED;
  };

  void AddLogprobs(const Reply& piece, size_t& offset, Choice& choice) const;
  std::string ChoiceJson(size_t index, const Choice& choice, bool is_first) const;
  std::string UsageJson() const;

  Tokenizer tokenizer_;
  bool is_chat_;
  bool streams_;
  bool streams_usage_;
  bool has_logprobs_;
  size_t choices_per_prompt_;
  std::string opening_;  // Of each object, up to its choices.
  std::vector<Choice> choices_;
  std::vector<size_t> offsets_;  // Each choice's characters so far, by its tokens.
  std::vector<bool> has_begun_;
  size_t held_bytes_ = 0;
  size_t prompt_tokens_ = 0;
  size_t cached_tokens_ = 0;
  size_t completion_tokens_ = 0;
};

// `vectors` holds a row for each of the request's texts.
Response EncodeEmbeddings(const std::string& model, const EncoderRequest& request,
                          std::span<const float> vectors, size_t tokens);
Response EncodeRanking(const std::string& model, const EncoderRequest& request,
                       std::span<const float> scores, size_t tokens);

}  // namespace tiercel::serve::openai
