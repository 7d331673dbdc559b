// What the scheduler needs of a model.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "dnn/core/function_ref.h"
#include "dnn/core/status.h"
#include "text/sampling/sampler.h"

namespace tiercel::text {

// One sequence's part of a step: `tokens` and then `draft`, from `position` on.
struct Chunk {
  std::span<const int32_t> tokens;
  std::span<const int32_t> draft;
  size_t position;
  std::span<const int32_t> pages;  // Of the whole sequence, up to this chunk's end at least.
  size_t logit_rows;               // So many of its last rows need logits.
  // Null unless the logits serve only to choose tokens in this way. The first row's choice follows
  // `reply_size` others.
  const Sampling* sampling = nullptr;
  size_t reply_size = 0;

  size_t rows() const { return tokens.size() + draft.size(); }
};

class Decoder {
 public:
  // The most turns that a step should have now.
  virtual size_t MostTurns() const { return 1; }

  // Writes the chunks' keys and values to their pages, and computes their rows of logits. It may
  // give up once `is_abandoned`. After a failure, only what the chunks were to write is undefined.
  //
  // Each further turn runs the tokens that the last one chose, with no wait between. For that, each
  // chunk must be one token with pages for all turns, and all must have the same IsFinal summary.
  virtual Status Run(std::span<const Chunk> chunks, size_t turns,
                     FunctionRef<bool()> is_abandoned) = 0;

  // These two give the last run's rows, in order. A summary may be empty. Logits are those of the
  // last turn, and are valid until the next call.
  virtual Summary SummaryOf(size_t /*row*/, size_t /*turn*/) const { return {}; }
  virtual Result<std::span<const float>> LogitsOf(size_t row) = 0;

 protected:
  ~Decoder() = default;
};

}  // namespace tiercel::text
