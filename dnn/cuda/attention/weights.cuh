#pragma once

#include "dnn/cuda/device/vectors.cuh"

// The arithmetic of a running softmax.

namespace tiercel::cuda::attention {

// What turns a row's weighted sum into its result. A total is NaN, about 1 and more, or zero
// where the row sees no key.
inline float Normalizer(float total) {
  const float inverse = Reciprocal(total);
  return total == 0 ? 0 : inverse;
}

// What scores are measured from. Until a row has seen a key its maximum is no use for that.
inline float Origin(float maximum) { return maximum == -Infinity() ? 0 : maximum; }

// What a partial result's sums count for in the whole, given its top score and the total of its
// weights. Each lane of a warp has one.
inline float ShareOfPartial(float top, float total) {
  const float weight = Exp2(top - Origin(MaxOverLanes<kWarpSize>(top)));
  const float normalizer = Normalizer(SumOverLanes<kWarpSize>(weight * total));
  return total == 0 ? 0 : weight * normalizer;
}

inline constexpr float kLog2E = 1.44269504f;

}  // namespace tiercel::cuda::attention
