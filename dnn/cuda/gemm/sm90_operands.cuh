#pragma once

#include <cstdint>
#include <type_traits>

#include "dnn/cuda/device/elements.cuh"

// What this module multiplies: Element; or if TIERCEL_HOPPER_BYTES names a PTX type,
// such activations by int8 weights; or with TIERCEL_HOPPER_FLOAT8, E4M3 by E4M3; or with
// TIERCEL_HOPPER_FLOAT32, the TF32 parts of float32 operands.

namespace tiercel::cuda::gemm {

// The 16-bit type of results and residuals.
#ifdef TIERCEL_HOPPER_BFLOAT16
#define TIERCEL_ELEMENT "bf16"
using Element = BFloat;
#else
#define TIERCEL_ELEMENT "f16"
using Element = Half;
#endif

#if defined(TIERCEL_HOPPER_BYTES)
#define TIERCEL_QUOTED(type) #type
#define TIERCEL_BYTE_TYPES(type) "k32.s32." TIERCEL_QUOTED(type) ".s8"
#define TIERCEL_WGMMA_TYPES TIERCEL_BYTE_TYPES(TIERCEL_HOPPER_BYTES)
#define TIERCEL_WGMMA_FLAGS ""
#define TIERCEL_ACC(acc) "+r"(acc)
using Accumulator = int32_t;
inline constexpr int kOperandsPerRow = 128;
#elif defined(TIERCEL_HOPPER_FLOAT8)
#define TIERCEL_WGMMA_TYPES "k32.f32.e4m3.e4m3"
#define TIERCEL_WGMMA_FLAGS ", 1, 1"
#define TIERCEL_ACC(acc) "+f"(acc)
using Accumulator = float;
inline constexpr int kOperandsPerRow = 128;
#elif defined(TIERCEL_HOPPER_FLOAT32)
#define TIERCEL_WGMMA_TYPES "k8.f32.tf32.tf32"
#define TIERCEL_WGMMA_FLAGS ", 1, 1"
#define TIERCEL_ACC(acc) "+f"(acc)
using Accumulator = float;
inline constexpr int kOperandsPerRow = 32;
#else
#define TIERCEL_WGMMA_TYPES "k16.f32." TIERCEL_ELEMENT "." TIERCEL_ELEMENT
#define TIERCEL_WGMMA_FLAGS ", 1, 1, 0, 0"
#define TIERCEL_ACC(acc) "+f"(acc)
using Accumulator = float;
inline constexpr int kOperandsPerRow = 64;
#endif

inline constexpr bool kIntegers = std::is_integral_v<Accumulator>;
inline constexpr bool kFloat8 = !kIntegers && kOperandsPerRow == 128;
inline constexpr bool kFloat32 = kOperandsPerRow == 32;
inline constexpr int kParts = kFloat32 ? 2 : 1;

// Negative values become zero.
__device__ __forceinline__ uint32_t NarrowRectifiedPair(float low, float high) {
  uint32_t pair;
  asm("cvt.rn.relu." TIERCEL_ELEMENT "x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

__device__ __forceinline__ uint4 NarrowEight(const float* values) {
  return {NarrowPair<Element>(values[0], values[1]), NarrowPair<Element>(values[2], values[3]),
          NarrowPair<Element>(values[4], values[5]), NarrowPair<Element>(values[6], values[7])};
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
