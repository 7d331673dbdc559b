#pragma once

#include <cstdint>

// The packed form of a float32 weight, which EncodeFloat32 writes. It stands for half the weight,
// as device/sm90_tf32.cuh needs. Shared by host and device code.

namespace tiercel::cuda::gemm {

// The bits that the tensor cores ignore. The others are the high part, and these are the low part
// plus kTf32HalfUnit.
inline constexpr uint32_t kTf32LastBits = (1 << 13) - 1;
inline constexpr uint32_t kTf32HalfUnit = 1 << 12;

// Most weights are packed one unit in the last place larger. The short ones that are not have none
// of these bits.
inline constexpr uint32_t kLongWeightBits = 0xff;

#if defined(__CUDACC__) || defined(__CUDACC_RTC__)

// NaN if the weight is not finite.
__device__ __forceinline__ float LowPartOfWeight(uint32_t packed) {
  uint32_t middle;
  // The compiler would take two instructions for (packed & ~kTf32LastBits) | kTf32HalfUnit.
  asm("lop3.b32 %0, %1, %2, %3, (0xf0 & 0xcc) | 0xaa;"
      : "=r"(middle)
      : "r"(packed), "n"(~kTf32LastBits), "n"(kTf32HalfUnit));
  return __uint_as_float(packed) - __uint_as_float(middle);
}

// For plain arithmetic, which has no use for the added unit.
__device__ __forceinline__ float HalfOfWeight(uint32_t packed) {
  const float finite_low = fminf(LowPartOfWeight(packed), 0x1p127f);
  const uint32_t bits = __float_as_uint(__uint_as_float(packed & ~kTf32LastBits) + finite_low);
  return __uint_as_float(bits - min(bits & kLongWeightBits, 1u));
}

#endif

}  // namespace tiercel::cuda::gemm
