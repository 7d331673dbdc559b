#include "text/sampling/sampler.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "text/sampling/blocks.h"

namespace tiercel::text {
namespace {

constexpr StatusCode kInvalid = StatusCode::kInvalidArgument;

// Keeps every token that is possible at all.
constexpr float kNoFloor = -FLT_MAX;

bool IsLikelier(const TokenScore& a, const TokenScore& b) {
  return a.score != b.score ? a.score > b.score : a.token < b.token;
}

// SplitMix64's mixing function.
uint64_t Mix(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

Status NotFinite() {
  return Error(StatusCode::kInvalidModel,
               "the model gave logits that are not finite; it may need a wider precision");
}

bool HasPenalties(const Sampling& sampling) {
  return sampling.repetition_penalty != 1 || sampling.presence_penalty != 0 ||
         sampling.frequency_penalty != 0;
}

bool HasTopK(const Sampling& sampling, size_t vocabulary) {
  return sampling.top_k > 0 && static_cast<size_t>(sampling.top_k) < vocabulary;
}

// `adjusted` begins as a copy of `logits`.
void ApplyPenalties(const float* logits, const Sampling& sampling, const SamplingContext& context,
                    float* adjusted) {
  const float repetition = sampling.repetition_penalty;
  // Assigning from the original logit applies a penalty once, however often its token occurs.
  const auto repeated = [&](int32_t token) {
    return logits[token] > 0 ? logits[token] / repetition : logits[token] * repetition;
  };
  if (repetition != 1) {
    for (const int32_t token : context.tokens) adjusted[token] = repeated(token);
  }
  if (sampling.presence_penalty == 0 && sampling.frequency_penalty == 0) return;
  const std::span<const int32_t> reply = context.tokens.subspan(context.prompt_size);
  for (const int32_t token : reply) adjusted[token] = repeated(token) - sampling.presence_penalty;
  for (const int32_t token : reply) adjusted[token] -= sampling.frequency_penalty;
}

Status RequireWithin(const char* name, float value, float least, float most) {
  if (value >= least && value <= most) return {};
  return Error(kInvalid, "%s: expected %g to %g, found %g", name, least, most, value);
}

float KthScore(std::span<TokenScore> tokens, size_t k) {
  if (tokens.size() < k) return kNoFloor;
  std::nth_element(tokens.begin(), tokens.begin() + (k - 1), tokens.end(), IsLikelier);
  return std::max(tokens[k - 1].score, kNoFloor);
}

}  // namespace

Status CheckSampling(const Sampling& sampling, size_t vocabulary) {
  TIERCEL_TRY(RequireWithin("temperature", sampling.temperature, 0, 100));
  TIERCEL_TRY(RequireWithin("top_p", sampling.top_p, 0, 1));
  TIERCEL_TRY(RequireWithin("min_p", sampling.min_p, 0, 1));
  TIERCEL_TRY(RequireWithin("repetition_penalty", sampling.repetition_penalty, 0.01F, 100));
  TIERCEL_TRY(RequireWithin("presence_penalty", sampling.presence_penalty, -100, 100));
  TIERCEL_TRY(RequireWithin("frequency_penalty", sampling.frequency_penalty, -100, 100));
  if (sampling.top_k < 0)
    return Error(kInvalid, "top_k: expected 0 or more, found %d", sampling.top_k);
  for (const TokenScore& bias : sampling.biases) {
    if (static_cast<size_t>(bias.token) >= vocabulary) {
      return Error(kInvalid, "logit_bias: expected tokens from 0 to %zu, found %d", vocabulary - 1,
                   bias.token);
    }
    TIERCEL_TRY(RequireWithin("logit_bias", bias.score, -INFINITY, 1e6));
  }
  return {};
}

float ScaleOf(float temperature) { return 1 / std::max(temperature, 1e-20F); }

double DrawOf(uint64_t seed, size_t reply_size) {
  const uint64_t bits = Mix(Mix(seed) + (uint64_t{reply_size} + 1) * 0x9e3779b97f4a7c15);
  return static_cast<double>(bits >> 11) * 0x1p-53;
}

SummaryKind SummaryKind::For(const Sampling& sampling, size_t vocabulary) {
  const bool raises = sampling.repetition_penalty < 1 || sampling.presence_penalty < 0 ||
                      sampling.frequency_penalty < 0;
  if (raises || !sampling.biases.empty()) return {};
  const bool penalizes = HasPenalties(sampling);
  if (sampling.temperature == 0) return {.best = !penalizes, .top = penalizes};
  if (HasTopK(sampling, vocabulary))
    return {.top = static_cast<size_t>(sampling.top_k) < kSummaryTokens};
  // The total weight is that of the logits before any penalty.
  if (sampling.top_p < 1) return {.top = !penalizes, .drawn = !penalizes};
  return {.top = sampling.min_p > 0, .drawn = sampling.min_p == 0 && !penalizes};
}

Status Sampler::Initialize(size_t vocabulary) {
  vocabulary_ = vocabulary;
  TIERCEL_TRY(adjusted_.Resize(vocabulary));
  TIERCEL_TRY(scattered_.Resize(vocabulary));
  TIERCEL_TRY(found_.Reserve(vocabulary));
  TIERCEL_TRY(maxima_.Resize(CeilDiv(vocabulary, kLogitBlock)));
  return sums_.Resize(maxima_.size());
}

std::span<const float> Sampler::Adjust(std::span<const float> logits, const Sampling& sampling,
                                       const SamplingContext& context) {
  if (!HasPenalties(sampling) && sampling.biases.empty() && context.allowed.empty()) return logits;
  float* adjusted = adjusted_.data();
  std::ranges::copy(logits, adjusted);
  ApplyPenalties(logits.data(), sampling, context, adjusted);
  for (const TokenScore& bias : sampling.biases) adjusted[bias.token] += bias.score;
  for (size_t i = 0; i < context.allowed.size(); ++i)
    adjusted[i] = context.allowed[i] != 0 ? adjusted[i] : -INFINITY;
  return {adjusted, logits.size()};
}

Status Sampler::Load(std::span<const float> logits, float temperature) {
  const bool has_nan = !FindBlockMaxima(logits, maxima_.data());
  logits_ = logits;
  maximum_ = *std::max_element(maxima_.begin(), maxima_.begin() + block_count());
  scale_ = ScaleOf(temperature);
  if (has_nan || maximum_ == INFINITY) return NotFinite();
  if (maximum_ == -INFINITY) return Error(kInvalid, "the mask and the biases allow no token");
  return {};
}

size_t Sampler::block_count() const { return CeilDiv(logits_.size(), kLogitBlock); }

float Sampler::Weight(float logit) const { return std::exp((logit - maximum_) * scale_); }

double Sampler::TotalWeight() {
  SumBlockWeights(logits_, maximum_, scale_, sums_.data());
  double total = 0;
  for (const float sum : std::span(sums_.data(), block_count())) total += sum;
  return total;
}

std::span<TokenScore> Sampler::Collect(float floor, size_t first_block, size_t blocks) {
  TokenScore* end = found_.data();
  for (size_t block = first_block; block < block_count() && blocks-- > 0; ++block) {
    if (maxima_[block] < floor) continue;
    const size_t last = std::min((block + 1) * kLogitBlock, logits_.size());
    for (size_t i = block * kLogitBlock; i < last; ++i) {
      if (logits_[i] >= floor) *end++ = {static_cast<int32_t>(i), logits_[i]};
    }
  }
  return {found_.data(), end};
}

float Sampler::TopKFloor(size_t k) {
  // The k best blocks hold k tokens that are at least as likely as the last of them.
  const std::span<TokenScore> blocks(found_.data(), block_count());
  for (size_t i = 0; i < blocks.size(); ++i) blocks[i] = {static_cast<int32_t>(i), maxima_[i]};
  return KthScore(Collect(KthScore(blocks, k)), k);
}

float Sampler::TopPFloor(float top_p, float floor, double total_weight) {
  const auto weigh = [&](std::span<const TokenScore> tokens) {
    double sum = 0;
    for (const TokenScore& token : tokens) sum += Weight(token.score);
    return sum;
  };
  std::span<TokenScore> tokens;
  double needed = 0;
  if (floor != kNoFloor) {
    tokens = Collect(floor);
    needed = top_p * weigh(tokens);
  } else {
    // The nucleus is usually a few tokens, so look near the top first.
    needed = top_p * (total_weight != 0 ? total_weight : TotalWeight());
    for (const float depth : {4.0F, 8.0F, 12.0F, INFINITY}) {
      tokens = Collect(std::max(maximum_ - depth / scale_, kNoFloor));
      if (weigh(tokens) >= needed) break;
    }
  }
  // Halve the range that holds the token at which the running sum reaches `needed`.
  while (tokens.size() > 1) {
    const size_t half = tokens.size() / 2;
    std::nth_element(tokens.begin(), tokens.begin() + half, tokens.end(), IsLikelier);
    const double upper = weigh(tokens.first(half));
    const bool is_within = upper >= needed;
    tokens = is_within ? tokens.first(half) : tokens.subspan(half);
    if (!is_within) needed -= upper;
  }
  return tokens[0].score;
}

// Tokens take their shares in the order of their ids, so that a rounding error in the logits
// seldom changes the draw, as it would by swapping two in a sorted list.
int32_t Sampler::Draw(float floor, double uniform) {
  const auto pick = [](size_t count, double target, const auto& weight_of) {
    size_t picked = 0;
    for (size_t i = 0; i < count; ++i) {
      const double weight = weight_of(i);
      if (weight == 0) continue;
      picked = i;
      if (target < weight) break;
      target -= weight;
    }
    return std::pair(picked, target);
  };
  std::span<TokenScore> tokens;
  double target = 0;
  if (floor == kNoFloor) {
    const auto [block, rest] =
        pick(block_count(), uniform * TotalWeight(), [&](size_t i) { return sums_[i]; });
    tokens = Collect(floor, block, 1);
    target = rest;
  } else {
    tokens = Collect(floor);
    for (const TokenScore& token : tokens) target += Weight(token.score);
    target *= uniform;
  }
  const auto weight_of = [&](size_t i) { return Weight(tokens[i].score); };
  return tokens[pick(tokens.size(), target, weight_of).first].token;
}

float Sampler::Floor(const Sampling& sampling, double total_weight, float bound) {
  float floor = kNoFloor;
  if (HasTopK(sampling, vocabulary_)) {
    floor = TopKFloor(sampling.top_k);
    if (floor <= bound) return floor;
  }
  if (sampling.top_p < 1) floor = TopPFloor(sampling.top_p, floor, total_weight);
  if (sampling.min_p > 0) floor = std::max(floor, maximum_ + std::log(sampling.min_p) / scale_);
  return floor;
}

Result<int32_t> Sampler::Choose(std::span<const float> logits, const Sampling& sampling,
                                const SamplingContext& context) {
  TIERCEL_TRY(Load(Adjust(logits, sampling, context), sampling.temperature));
  if (sampling.temperature == 0) return Collect(maximum_)[0].token;
  return Draw(Floor(sampling, 0, -INFINITY), DrawOf(sampling.seed, context.reply_size()));
}

// The summary's tokens stand in for the row, in the order of their ids. That gives the row's own
// choice if the filters keep no token as unlikely as the last, since penalties only lower others.
std::optional<int32_t> Sampler::ChooseAmongTop(const Summary& summary, const Sampling& sampling,
                                               const SamplingContext& context) {
  TokenScore top[kSummaryTokens];
  for (size_t i = 0; i < kSummaryTokens; ++i) {
    top[i] = {summary.top_tokens[i], summary.top_logits[i]};
    if (static_cast<size_t>(top[i].token) >= vocabulary_) return std::nullopt;
  }
  const float bound = top[kSummaryTokens - 1].score;
  std::ranges::sort(top, {}, &TokenScore::token);
  if (HasPenalties(sampling)) {
    for (const auto [token, logit] : top) scattered_[token] = adjusted_[token] = logit;
    ApplyPenalties(scattered_.data(), sampling, context, adjusted_.data());
    for (TokenScore& each : top) each.score = adjusted_[each.token];
  }
  float logits[kSummaryTokens];
  std::ranges::transform(top, logits, &TokenScore::score);
  if (!Load(logits, sampling.temperature).ok() || maximum_ <= bound) return std::nullopt;
  if (sampling.temperature == 0) return top[Collect(maximum_)[0].token].token;
  const float floor = Floor(sampling, summary.total_weight, bound);
  if (floor <= bound) return std::nullopt;
  return top[Draw(floor, DrawOf(sampling.seed, context.reply_size()))].token;
}

Result<std::optional<int32_t>> Sampler::ChooseFrom(const Summary& summary, const Sampling& sampling,
                                                   const SamplingContext& context) {
  if (summary.kind.top) return ChooseAmongTop(summary, sampling, context);
  if (summary.kind.empty()) return std::optional<int32_t>();
  const auto [token, number] =
      summary.kind.best ? summary.best : TokenScore{summary.drawn, summary.total_weight};
  if (!std::isfinite(number) || static_cast<size_t>(token) >= vocabulary_) return NotFinite();
  return std::optional(token);
}

Result<float> Sampler::Score(std::span<const float> logits, int32_t token,
                             std::span<TokenScore> likeliest) {
  TIERCEL_TRY(Load(logits, 1));
  const auto log_total = static_cast<float>(std::log(TotalWeight()));
  if (!likeliest.empty()) {
    const float floor = TopKFloor(likeliest.size());
    const std::span<TokenScore> tokens = Collect(floor == kNoFloor ? -INFINITY : floor);
    std::partial_sort_copy(tokens.begin(), tokens.end(), likeliest.begin(), likeliest.end(),
                           IsLikelier);
    for (TokenScore& each : likeliest) each.score = each.score - maximum_ - log_total;
  }
  return logits[token] - maximum_ - log_total;
}

}  // namespace tiercel::text
