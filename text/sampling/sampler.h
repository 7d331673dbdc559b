// Choosing the next token from a row of logits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "dnn/core/allocator.h"
#include "dnn/core/status.h"
#include "dnn/core/vector.h"

namespace tiercel::text {

struct TokenScore {
  int32_t token;
  float score;
};

// The rules apply in this order, which is that of `transformers`, and the defaults change nothing.
// A token that ties with the last one that a filter keeps is kept too.
struct Sampling {
  float repetition_penalty = 1;  // On the tokens of the prompt and of the reply.
  float presence_penalty = 0;    // Once on each token of the reply.
  float frequency_penalty = 0;   // For each time that it is there.
  std::span<const TokenScore> biases = {};
  float temperature = 1;  // 0 takes the likeliest token, or the first of several.
  int32_t top_k = 0;
  float top_p = 1;
  float min_p = 0;
  uint64_t seed = 0;
};

// Names the first setting that is out of range.
Status CheckSampling(const Sampling& sampling, size_t vocabulary);

// What a choice depends on besides the logits.
struct SamplingContext {
  size_t reply_size() const { return tokens.size() - prompt_size; }

  std::span<const int32_t> tokens;  // The prompt, and then the reply so far.
  size_t prompt_size = 0;
  std::span<const uint8_t> allowed = {};  // Nonzero for each token that may come. Empty for all.
};

// A token's weight is exp((logit - the greatest) * scale).
float ScaleOf(float temperature);
// The random draw, from 0 to below 1, for the token that follows so many of a reply.
double DrawOf(uint64_t seed, size_t reply_size);

inline constexpr size_t kSummaryTokens = 64;

// The parts of a Summary.
struct SummaryKind {
  // What is worth having for a choice of that kind. None means the whole row.
  static SummaryKind For(const Sampling& sampling, size_t vocabulary);

  bool empty() const { return !best && !top && !drawn; }
  // Whether the summary itself holds the choice.
  bool IsFinal() const { return best != drawn && !top; }
  SummaryKind operator|(SummaryKind other) const {
    return {best || other.best, top || other.top, drawn || other.drawn};
  }
  bool operator==(const SummaryKind&) const = default;

  bool best = false;
  bool top = false;
  bool drawn = false;
};

// What a device has found out about a row of logits, which is far less to copy and to read.
struct Summary {
  SummaryKind kind = {};
  TokenScore best = {};  // The first of the likeliest.
  // kSummaryTokens of each, likeliest first. No other token is likelier than the last.
  const int32_t* top_tokens = nullptr;
  const float* top_logits = nullptr;
  // Among all tokens, at the choice's own temperature and draw.
  int32_t drawn = 0;
  float total_weight = 0;
};

// Holds only scratch memory, so one serves any number of sequences, a call at a time. A call takes
// time in proportion to the vocabulary, and allocates nothing.
class Sampler {
 public:
  explicit Sampler(Allocator& memory)
      : adjusted_(memory), scattered_(memory), maxima_(memory), sums_(memory), found_(memory) {}
  Status Initialize(size_t vocabulary);

  // The random draw is a function of the seed and of the reply's length alone.
  Result<int32_t> Choose(std::span<const float> logits, const Sampling& sampling,
                         const SamplingContext& context);
  // The same choice, but for the rounding of sums; or nothing, if that takes the whole row. A final
  // summary always gives one. `summary` is empty or has the kind that `sampling` wants.
  Result<std::optional<int32_t>> ChooseFrom(const Summary& summary, const Sampling& sampling,
                                            const SamplingContext& context);

  // The log-probability of `token` under the logits as they are. Fills `likeliest`, which is no
  // longer than they, with the first few in falling order.
  Result<float> Score(std::span<const float> logits, int32_t token,
                      std::span<TokenScore> likeliest);

 private:
  std::span<const float> Adjust(std::span<const float> logits, const Sampling& sampling,
                                const SamplingContext& context);
  std::optional<int32_t> ChooseAmongTop(const Summary& summary, const Sampling& sampling,
                                        const SamplingContext& context);
  // Makes these the logits that the functions below look at.
  Status Load(std::span<const float> logits, float temperature);
  // A probability, up to the factor that gives the likeliest token 1.
  float Weight(float logit) const;
  size_t block_count() const;
  double TotalWeight();  // Also sets `sums_`.
  // The tokens of at least that logit in some blocks, in the order of their ids.
  std::span<TokenScore> Collect(float floor, size_t first_block = 0, size_t blocks = SIZE_MAX);
  // The least logit that each filter keeps.
  float TopKFloor(size_t k);
  float TopPFloor(float top_p, float floor, double total_weight);
  // Of all filters together. If only a part of the row is loaded, `total_weight` is the whole's,
  // and the rest is no likelier than `bound`; a floor that is not above that may be wrong.
  float Floor(const Sampling& sampling, double total_weight, float bound);
  int32_t Draw(float floor, double uniform);

  Vector<float> adjusted_;
  Vector<float> scattered_;  // The logits of a summary, at their tokens.
  Vector<float> maxima_;     // Of each block of logits. Most blocks need no second look.
  Vector<float> sums_;       // Of each block's weights.
  Vector<TokenScore> found_;
  std::span<const float> logits_;
  size_t vocabulary_ = 0;
  float maximum_ = 0;
  float scale_ = 1;
};

}  // namespace tiercel::text
