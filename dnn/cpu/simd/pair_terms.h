#pragma once

#include <cstdint>

#include "dnn/core/dtype.h"
#include "dnn/cpu/simd/loops.h"

// The 16-bit float type of the instruction set that the compiler's flags select:
//
//   RoundRun(from, count, to)       up to kRun floats
//   Interleave(even, odd)           the weights that one word meets in kLanes columns
//   PairTerms::Add(sum, word, weights)   except on Arm, whose tiles are in pair_tiles.h

// NOLINTBEGIN(portability-simd-intrinsics)
namespace tiercel::cpu::TIERCEL_ISA {

inline constexpr int kRun = 2 * kLanes;

#if defined(TIERCEL_EMULATE_VECTORS)

inline constexpr DType kPairType = DType::kBFloat16;
inline constexpr int kPairSpeedup = 2;

inline Bits RoundedBits(Vec x) {
  const Bits bits = Bits(x);
  return IsNaN(x) ? bits >> 16 | 0x40 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
inline void RoundRun(const float* from, int64_t count, void* to) {
  for (int64_t i = 0; i < count; ++i) {
    const auto term = static_cast<uint16_t>(RoundedBits(Splat(from[i]))[0]);
    __builtin_memcpy(static_cast<uint16_t*>(to) + i, &term, sizeof(term));
  }
}
inline Vec Interleave(Vec even, Vec odd) { return Vec(RoundedBits(even) | RoundedBits(odd) << 16); }
struct PairTerms {
  static void Add(Vec& sum, Vec word, Vec weights) {
    sum += Vec(Bits(word) << 16) * Vec(Bits(weights) << 16);
    sum += Vec(Bits(word) & 0xffff0000) * Vec(Bits(weights) & 0xffff0000);
  }
};

#elif defined(__aarch64__)

#ifdef TIERCEL_ARM_BF16
inline constexpr DType kPairType = DType::kBFloat16;
inline constexpr int kPairSpeedup = 2;
TIERCEL_SIMD_INLINE uint16x4_t Rounded(Vec x) {
  return vreinterpret_u16_bf16(vcvt_bf16_f32(x.raw));
}
#else
inline constexpr DType kPairType = DType::kFloat16;
// Widening the sums takes back part of the gain.
inline constexpr int kPairSpeedup = 1;
TIERCEL_SIMD_INLINE uint16x4_t Rounded(Vec x) { return vreinterpret_u16_f16(vcvt_f16_f32(x.raw)); }
#endif

TIERCEL_SIMD_INLINE void RoundRun(const float* from, int64_t count, void* to) {
  float last[kRun] = {};
  if (count < kRun) {
    from = static_cast<const float*>(__builtin_memcpy(last, from, count * sizeof(float)));
  }
  const uint16x8_t terms = vcombine_u16(Rounded(Load(from)), Rounded(Load(from + kLanes)));
  __builtin_memcpy(to, &terms, count * sizeof(uint16_t));
}
TIERCEL_SIMD_INLINE Vec Interleave(Vec even, Vec odd) {
  const uint16x4x2_t pairs = vzip_u16(Rounded(even), Rounded(odd));
  return Vec(vreinterpretq_f32_u16(vcombine_u16(pairs.val[0], pairs.val[1])));
}

#else

inline constexpr DType kPairType = DType::kBFloat16;
inline constexpr int kPairSpeedup = 2;

TIERCEL_SIMD_INLINE void RoundRun(const float* from, int64_t count, void* to) {
  const __mmask32 mask = _bzhi_u32(UINT32_MAX, count);
  const __m512 low = _mm512_maskz_loadu_ps(mask, from);
  const __m512 high = _mm512_maskz_loadu_ps(mask >> kLanes, count > kLanes ? from + kLanes : from);
  _mm512_mask_storeu_epi16(to, mask, __m512i(_mm512_cvtne2ps_pbh(high, low)));
}
TIERCEL_SIMD_INLINE Vec Interleave(Vec even, Vec odd) {
  using Places [[gnu::vector_size(64)]] = uint32_t;
  // Term i of the first half, and then of the second.
  const Places places =
      Places{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} * 0x10001 + (kLanes << 16);
  const auto halves = __m512i(_mm512_cvtne2ps_pbh(odd.raw, even.raw));
  return {_mm512_castsi512_ps(_mm512_permutexvar_epi16(__m512i(places), halves))};
}
struct PairTerms {
  TIERCEL_SIMD_INLINE static void Add(Vec& sum, Vec word, Vec weights) {
    auto raw = sum.raw;
    asm("vdpbf16ps %2, %1, %0" : "+v"(raw) : "v"(word.raw), "v"(weights.raw));
    sum.raw = raw;
  }
};

#endif

}  // namespace tiercel::cpu::TIERCEL_ISA
// NOLINTEND(portability-simd-intrinsics)
