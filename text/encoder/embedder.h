#pragma once

#include "text/encoder/encoder.h"

namespace tiercel::text {

// See tiercel_embedder. Thread-safe.
class Embedder {
 public:
  Status Open(const tiercel_model* model, const tiercel_encoder_options* options);

  size_t dimensions() const;
  Status Embed(std::span<const tiercel_text> texts, const char* prompt_name, float* vectors,
               size_t* token_counts);

 private:
  Result<std::string_view> FindPrompt(const char* name) const;

  Encoder encoder_;
};

}  // namespace tiercel::text
