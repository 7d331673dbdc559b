#include "text/encoder/embedder.h"

#include <algorithm>

#include "text/encoder/pooling.h"

namespace tiercel::text {

Status Embedder::Open(const tiercel_model* model, const tiercel_encoder_options* options) {
  TIERCEL_TRY(encoder_.Open(model, schema::Task::kEmbedding, options));
  const auto* modes = encoder_.settings()->pooling();
  const auto is_known = [](schema::Pooling mode) { return mode <= schema::Pooling::MAX; };
  if (modes == nullptr || modes->empty() || !std::all_of(modes->begin(), modes->end(), is_known)) {
    return Error(StatusCode::kUnsupported, "the model names no known kind of pooling");
  }
  return {};
}

size_t Embedder::dimensions() const {
  return encoder_.width() * encoder_.settings()->pooling()->size();
}

Result<std::string_view> Embedder::FindPrompt(const char* name) const {
  const std::string_view wanted =
      name != nullptr ? name : TextOf(encoder_.settings()->default_prompt());
  if (const auto* prompts = encoder_.settings()->prompts(); prompts != nullptr && !wanted.empty()) {
    for (const schema::Named* prompt : *prompts) {
      if (TextOf(prompt->name()) == wanted) return TextOf(prompt->text());
    }
  }
  // sentence-transformers gives every model these two, so that one program serves them all.
  if (wanted.empty() || wanted == "query" || wanted == "document") return "";
  return Error(StatusCode::kInvalidArgument, "the model has no prompt named '%.100s'",
               wanted.data());
}

Status Embedder::Embed(std::span<const tiercel_text> texts, const char* prompt_name, float* vectors,
                       size_t* token_counts) {
  const Settings& settings = encoder_.settings();
  TIERCEL_ASSIGN(const std::string_view prompt, FindPrompt(prompt_name));
  size_t skipped = 0;
  if (!prompt.empty() && !settings->pool_prompt()) {
    TIERCEL_ASSIGN(skipped, encoder_.CountPromptTokens(prompt));
  }
  const auto pool = [&](const TokenRun& text, std::span<const float> rows) {
    const std::span<float> vector(vectors + text.index * dimensions(), dimensions());
    size_t at = 0;
    for (const schema::Pooling mode : *settings->pooling()) {
      Pool(mode, rows, skipped, vector.subspan(at, encoder_.width()));
      at += encoder_.width();
    }
    if (settings->normalize()) Normalize(vector);
  };
  return encoder_.Run(prompt, texts, nullptr, token_counts, pool);
}

}  // namespace tiercel::text
