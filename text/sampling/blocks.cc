#include "text/sampling/blocks.h"

// The instruction set that every processor has is enough: a pass takes microseconds.
#define HWY_COMPILE_ONLY_STATIC
#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <algorithm>
#include <cmath>

namespace tiercel::text {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
constexpr hn::CappedTag<float, 8> kFloats;

// The last block is filled up with impossible tokens.
template <class Visit>
void ForEachBlock(std::span<const float> logits, const Visit& visit) {
  const size_t whole = logits.size() / kLogitBlock;
  for (size_t block = 0; block < whole; ++block) visit(block, &logits[block * kLogitBlock]);
  if (whole * kLogitBlock == logits.size()) return;
  float last[kLogitBlock];
  std::ranges::fill(last, -INFINITY);
  std::ranges::copy(logits.subspan(whole * kLogitBlock), last);
  visit(whole, last);
}

}  // namespace

bool FindBlockMaxima(std::span<const float> logits, float* maxima) {
  const size_t lanes = hn::Lanes(kFloats);
  auto nans = hn::MaskFalse(kFloats);
  ForEachBlock(logits, [&](size_t block, const float* values) {
    auto maximum = hn::Set(kFloats, -INFINITY);
    for (size_t i = 0; i < kLogitBlock; i += 2 * lanes) {
      const auto a = hn::LoadU(kFloats, values + i);
      const auto b = hn::LoadU(kFloats, values + i + lanes);
      nans = hn::Or(nans, hn::IsEitherNaN(a, b));
      maximum = hn::Max(maximum, hn::Max(a, b));
    }
    maxima[block] = hn::ReduceMax(kFloats, maximum);
  });
  return hn::AllFalse(kFloats, nans);
}

void SumBlockWeights(std::span<const float> logits, float maximum, float scale, float* sums) {
  // Below this, weights would be denormal, and slow. They count as zero.
  const auto least = hn::Set(kFloats, -80.0F);
  ForEachBlock(logits, [&](size_t block, const float* values) {
    auto sum = hn::Zero(kFloats);
    for (size_t i = 0; i < kLogitBlock; i += hn::Lanes(kFloats)) {
      const auto below = hn::Sub(hn::LoadU(kFloats, values + i), hn::Set(kFloats, maximum));
      const auto exponent = hn::Mul(below, hn::Set(kFloats, scale));
      const auto weight = hn::Exp(kFloats, hn::Max(exponent, least));
      sum = hn::Add(sum, hn::IfThenElseZero(hn::Gt(exponent, least), weight));
    }
    sums[block] = hn::ReduceSum(kFloats, sum);
  });
}

}  // namespace tiercel::text
