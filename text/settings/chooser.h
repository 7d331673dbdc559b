// The attachment "token_chooser": a model with no weights that summarizes a decoder's logits, so
// that they need not leave a GPU. A run computes only the outputs that it is asked for.
#pragma once

#include <cstddef>

namespace tiercel::text::chooser {

inline constexpr const char* kAttachment = "token_chooser";

enum Input : size_t {
  kLogits,   // float32 [rows, vocabulary].
  kScales,   // float32 [rows]. A token's weight is exp((logit - the row's maximum) * scale).
  kDraws,    // float32 [rows], from 0 to below 1.
  kIndices,  // int32 [any].
  kInputCount,
};
inline constexpr const char* kInputNames[kInputCount] = {"logits", "scales", "draws", "indices"};

// Tokens are int32, and the first dimension of all but the last two is the rows. NaN counts as the
// highest logit.
enum Output : size_t {
  kBestToken,  // The first of the likeliest.
  kBestLogit,
  kTopTokens,  // kTopCount of them, likeliest first. No other token is likelier than the last.
  kTopLogits,
  // Where the draw falls, if the tokens share the range by their weights, in the order of their
  // ids.
  kDrawnToken,
  kTotalWeight,  // NaN unless the row's maximum is finite.
  kIndexedRows,  // The logits of the rows that `indices` names.
  kIndexCopy,    // `indices`. It is a way to copy them without waiting.
  kOutputCount,
};
inline constexpr const char* kOutputNames[kOutputCount] = {
    "best_token",  "best_logit",   "top_tokens",   "top_logits",
    "drawn_token", "total_weight", "indexed_rows", "index_copy"};

inline constexpr size_t kTopCount = 64;

}  // namespace tiercel::text::chooser
