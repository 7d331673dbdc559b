#include "text/encoder/reranker.h"

#include <cmath>

namespace tiercel::text {

Status Reranker::Open(const tiercel_model* model, const tiercel_encoder_options* options) {
  TIERCEL_TRY(encoder_.Open(model, schema::Task::kReranking, options));
  if (encoder_.width() != 1) {
    return Error(StatusCode::kUnsupported, "expected a classifier with one label, found %zu labels",
                 encoder_.width());
  }
  if (!TextOf(encoder_.settings()->default_prompt()).empty()) {
    return Error(StatusCode::kUnsupported, "a reranker with a default prompt is not supported");
  }
  return {};
}

Status Reranker::Score(std::span<const tiercel_text> queries, const tiercel_text* passages,
                       float* scores, size_t* token_counts) {
  const auto score = [&](const TokenRun& pair, std::span<const float> logit) {
    scores[pair.index] = encoder_.settings()->sigmoid() ? 1 / (1 + std::exp(-logit[0])) : logit[0];
  };
  return encoder_.Run("", queries, passages, token_counts, score);
}

}  // namespace tiercel::text
