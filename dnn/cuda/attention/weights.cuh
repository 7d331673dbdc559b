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

inline constexpr float kLog2E = 1.44269504f;

}  // namespace tiercel::cuda::attention
