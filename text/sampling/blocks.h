// The two passes over a whole row of logits, in SIMD. Each gives a number for every block.
#pragma once

#include <cstddef>
#include <span>

namespace tiercel::text {

inline constexpr size_t kLogitBlock = 64;

// False if there is a NaN.
bool FindBlockMaxima(std::span<const float> logits, float* maxima);

// Sums exp((logit - maximum) * scale).
void SumBlockWeights(std::span<const float> logits, float maximum, float scale, float* sums);

}  // namespace tiercel::text
