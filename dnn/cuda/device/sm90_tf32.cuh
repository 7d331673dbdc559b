#pragma once

#include <cstdint>

// Float32 products on tensor cores. Each operand is a high part, its nearest TF32, plus a low part.
// The product is high * high plus two cross terms, and low * low is too small to matter. TF32 has
// the exponents of float32, so this holds for each product alone, whatever the others' sizes are.
//
// Operands are halved first, so that the largest float does not round to infinity. Low parts are
// scaled up, so that those of the smallest floats keep their bits.

namespace tiercel::cuda {

// The most that keeps a cross term below its product, and so finite.
inline constexpr float kLowPartScale = 1024;

struct Tf32Parts {
  float high;
  float low;
};

__device__ __forceinline__ Tf32Parts SplitToTf32(float x) {
  const float half = x / 2;
  uint32_t high;
  asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(high) : "f"(half));
  return {__uint_as_float(high), (half - __uint_as_float(high)) * kLowPartScale};
}

// A sum of products, from the sums of their two kinds of term. An infinite or NaN operand makes the
// cross terms NaN, and the high parts alone then give what float32 does.
__device__ __forceinline__ float JoinTf32Sums(float high, float cross) {
  return isfinite(high) ? 4 * fmaf(cross, 1 / kLowPartScale, high) : high;
}

}  // namespace tiercel::cuda
