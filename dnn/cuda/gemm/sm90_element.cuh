#pragma once

#include <cstdint>

// The 16-bit type that this module is compiled for: bfloat16 if TIERCEL_HOPPER_BFLOAT16 is defined,
// else float16.

#ifdef TIERCEL_HOPPER_BFLOAT16
#define TIERCEL_ELEMENT "bf16"
#else
#define TIERCEL_ELEMENT "f16"
#endif

namespace tiercel::cuda::gemm {

__device__ __forceinline__ uint32_t NarrowPair(float low, float high) {
  uint32_t pair;
  asm("cvt.rn." TIERCEL_ELEMENT "x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

// Negative values become zero.
__device__ __forceinline__ uint32_t NarrowRectifiedPair(float low, float high) {
  uint32_t pair;
  asm("cvt.rn.relu." TIERCEL_ELEMENT "x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

__device__ __forceinline__ uint4 NarrowEight(const float* values) {
  return {NarrowPair(values[0], values[1]), NarrowPair(values[2], values[3]),
          NarrowPair(values[4], values[5]), NarrowPair(values[6], values[7])};
}

__device__ __forceinline__ float Widen(uint16_t element) {
  float value;
  asm("cvt.f32." TIERCEL_ELEMENT " %0, %1;" : "=f"(value) : "h"(element));
  return value;
}

__device__ __forceinline__ float2 WidenPair(uint32_t pair) {
  float2 values;
  asm("{ .reg .b16 low, high; mov.b32 {low, high}, %2;"
      " cvt.f32." TIERCEL_ELEMENT " %0, low; cvt.f32." TIERCEL_ELEMENT " %1, high; }"
      : "=f"(values.x), "=f"(values.y)
      : "r"(pair));
  return values;
}

}  // namespace tiercel::cuda::gemm
