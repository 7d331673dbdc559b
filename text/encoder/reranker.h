#pragma once

#include "text/encoder/encoder.h"

namespace tiercel::text {

// See tiercel_reranker. Thread-safe.
class Reranker {
 public:
  Status Open(const tiercel_model* model, const tiercel_encoder_options* options);

  Status Score(std::span<const tiercel_text> queries, const tiercel_text* passages, float* scores,
               size_t* token_counts);

 private:
  Encoder encoder_;
};

}  // namespace tiercel::text
