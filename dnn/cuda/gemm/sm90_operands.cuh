#pragma once

#include <cstdint>
#include <type_traits>

#include "dnn/cuda/gemm/sm90_element.cuh"

// What this module multiplies: the 16-bit element; or if TIERCEL_HOPPER_BYTES names a PTX type,
// such activations by int8 weights; or with TIERCEL_HOPPER_FLOAT8, E4M3 by E4M3.

namespace tiercel::cuda::gemm {

#if defined(TIERCEL_HOPPER_BYTES)
#define TIERCEL_QUOTED(type) #type
#define TIERCEL_BYTE_TYPES(type) "k32.s32." TIERCEL_QUOTED(type) ".s8"
#define TIERCEL_WGMMA_TYPES TIERCEL_BYTE_TYPES(TIERCEL_HOPPER_BYTES)
#define TIERCEL_WGMMA_FLAGS ""
#define TIERCEL_ACC(sum) "+r"(sum)
using Accumulator = int32_t;
inline constexpr int kOperandsPerRow = 128;
#elif defined(TIERCEL_HOPPER_FLOAT8)
#define TIERCEL_WGMMA_TYPES "k32.f32.e4m3.e4m3"
#define TIERCEL_WGMMA_FLAGS ", 1, 1"
#define TIERCEL_ACC(sum) "+f"(sum)
using Accumulator = float;
inline constexpr int kOperandsPerRow = 128;
#else
#define TIERCEL_WGMMA_TYPES "k16.f32." TIERCEL_ELEMENT "." TIERCEL_ELEMENT
#define TIERCEL_WGMMA_FLAGS ", 1, 1, 0, 0"
#define TIERCEL_ACC(sum) "+f"(sum)
using Accumulator = float;
inline constexpr int kOperandsPerRow = 64;
#endif

inline constexpr bool kIntegers = std::is_integral_v<Accumulator>;
inline constexpr bool kFloat8 = !kIntegers && kOperandsPerRow == 128;

}  // namespace tiercel::cuda::gemm
