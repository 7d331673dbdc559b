// What the scheduler needs of a model.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "dnn/core/function_ref.h"
#include "dnn/core/status.h"

namespace tiercel::text {

// One sequence's part of a step: `tokens` and then `draft`, from `position` on.
struct Chunk {
  std::span<const int32_t> tokens;
  std::span<const int32_t> draft;
  size_t position;
  std::span<const int32_t> pages;  // Of the whole sequence, up to this chunk's end at least.
  size_t logit_rows;               // So many of its last rows need logits.

  size_t rows() const { return tokens.size() + draft.size(); }
};

class Decoder {
 public:
  // Writes the chunks' keys and values to their pages, and gives their rows of logits in order.
  // Those are valid until the next call. It may give up once `is_abandoned`. After a failure, only
  // what the chunks were to write is undefined.
  virtual Result<const float*> Run(std::span<const Chunk> chunks,
                                   FunctionRef<bool()> is_abandoned) = 0;

 protected:
  ~Decoder() = default;
};

}  // namespace tiercel::text
