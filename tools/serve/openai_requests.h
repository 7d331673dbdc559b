// Reads the requests of OpenAI's protocol, and those for reranking. Each function throws a Refusal
// for what is malformed, and for a field that would change the answer but is not supported.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tiercel/generator.hpp"

namespace tiercel::serve::openai {

using Prompt = std::variant<std::string, std::vector<int32_t>, std::vector<ChatMessage>>;

struct CompletionRequest {
  std::string model;  // Empty if none is named.
  bool is_chat = false;
  std::vector<Prompt> prompts;
  size_t choices_per_prompt = 1;
  GenerateOptions options;
  bool streams = false;
  bool streams_usage = false;
};
CompletionRequest ParseChatRequest(std::string_view body);
CompletionRequest ParseCompletionRequest(std::string_view body);

// For embeddings or for reranking.
struct EncoderRequest {
  std::string model;
  std::vector<std::string> texts;
  bool wants_base64 = false;
  size_t dimensions = 0;  // Zero for the model's.
  std::string query;
  size_t top_n = SIZE_MAX;
  bool returns_documents = false;
};
EncoderRequest ParseEmbeddingRequest(std::string_view body);
EncoderRequest ParseRerankRequest(std::string_view body);

}  // namespace tiercel::serve::openai
