#pragma once

#include <cstdint>

// The integer dot product of the instruction set that the compiler's flags select:
//
//   Term                      what a word holds two or four of
//   LoadWord(address)         one word, ready for Dot
//   LoadWeights(address)      the int8 weights that one word meets in kLanes columns
//   Dot(sums, word, weights)
//
// Where TIERCEL_DOT_PAIRS is defined, DotPairs does likewise with pairs of int16.
// Where TIERCEL_DOT_SATURATES is defined, Dot is exact only on what integer_words.h makes.

#if defined(TIERCEL_EMULATE_VECTORS)
#elif defined(__aarch64__)
#include <arm_neon.h>
#elif defined(__AVX2__)
#include <immintrin.h>
#else
#include <emmintrin.h>
#endif

#define TIERCEL_DOT [[gnu::always_inline]] inline

// NOLINTBEGIN(portability-simd-intrinsics)
namespace tiercel::cpu::TIERCEL_ISA {

inline constexpr int kSumLanes = TIERCEL_LANES;
using Sums [[gnu::vector_size(4 * kSumLanes)]] = int32_t;
using Halves [[gnu::vector_size(sizeof(Sums))]] = int16_t;
using Words [[gnu::vector_size(sizeof(Sums))]] = uint32_t;

template <class Vector>
TIERCEL_DOT Vector LoadAs(const void* from) {
  Vector vector;
  __builtin_memcpy(&vector, from, sizeof(vector));
  return vector;
}

#if defined(TIERCEL_EMULATE_VECTORS)

inline constexpr int kSumRegisters = 32;
using Term = uint8_t;
inline const Term* LoadWord(const int32_t* word) { return reinterpret_cast<const Term*>(word); }
inline const int8_t* LoadWeights(const int8_t* weights) { return weights; }
inline Sums Dot(Sums sums, const Term* word, const int8_t* weights) {
  for (int i = 0; i < 4 * kSumLanes; ++i) sums[i / 4] += word[i % 4] * weights[i];
  return sums;
}

#define TIERCEL_DOT_PAIRS
inline Sums DotPairs(Sums sums, Sums a, Sums b) {
  const auto low = [](Sums pairs) { return Sums(Words(pairs) << 16) >> 16; };
  return Sums(Words(sums) + Words(low(a) * low(b)) + Words((a >> 16) * (b >> 16)));
}

#elif defined(__ARM_FEATURE_DOTPROD)

inline constexpr int kSumRegisters = 32;
using Term = int8_t;
TIERCEL_DOT int8x8_t LoadWord(const int32_t* word) {
  return vcreate_s8(static_cast<uint32_t>(*word));
}
TIERCEL_DOT int8x16_t LoadWeights(const int8_t* weights) { return vld1q_s8(weights); }
TIERCEL_DOT Sums Dot(Sums sums, int8x8_t word, int8x16_t weights) {
  return vdotq_lane_s32(sums, weights, word, 0);
}

#elif defined(__aarch64__)

inline constexpr int kSumRegisters = 32;
using Term = int16_t;
TIERCEL_DOT int16x4_t LoadWord(const int32_t* word) {
  return vcreate_s16(static_cast<uint32_t>(*word));
}
// The first terms' weights, then the second terms'.
TIERCEL_DOT int16x8_t LoadWeights(const int8_t* weights) {
  return vmovl_s8(vtbl1_s8(vld1_s8(weights), int8x8_t{0, 2, 4, 6, 1, 3, 5, 7}));
}
TIERCEL_DOT Sums Dot(Sums sums, int16x4_t word, int16x8_t weights) {
  return vmlal_high_lane_s16(vmlal_lane_s16(sums, vget_low_s16(weights), word, 0), weights, word,
                             1);
}

#elif defined(__AVX512VNNI__)

inline constexpr int kSumRegisters = 32;
using Term = uint8_t;
TIERCEL_DOT __m512i LoadWord(const int32_t* word) { return _mm512_set1_epi32(*word); }
TIERCEL_DOT __m512i LoadWeights(const int8_t* weights) { return _mm512_loadu_si512(weights); }
TIERCEL_DOT Sums Dot(Sums sums, __m512i word, __m512i weights) {
  // As an intrinsic, GCC copies each sum to another register and back.
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(word), "v"(weights));
  return sums;
}

#elif defined(__AVX2__)

#define TIERCEL_DOT_SATURATES
inline constexpr int kSumRegisters = kSumLanes == 16 ? 32 : 16;
using Term = uint8_t;
TIERCEL_DOT Sums LoadWord(const int32_t* word) { return Sums{} + *word; }
TIERCEL_DOT Sums LoadWeights(const int8_t* weights) { return LoadAs<Sums>(weights); }
TIERCEL_DOT Sums Dot(Sums sums, Sums word, Sums weights) {
  // As intrinsics, GCC reorders the additions and then needs more registers than there are.
  Sums products;
  asm volatile("vpmaddubsw %3, %2, %1; vpmaddwd %4, %1, %1; vpaddd %1, %0, %0"
               : "+v"(sums), "=&v"(products)
               : "v"(word), "v"(weights), "v"(Sums{} + 0x10001));
  return sums;
}

#define TIERCEL_DOT_PAIRS
TIERCEL_DOT Sums DotPairs(Sums sums, Sums a, Sums b) {
  asm("vpmaddwd %2, %1, %0" : "=v"(a) : "v"(a), "v"(b));
  asm volatile("vpaddd %1, %0, %0" : "+v"(sums) : "v"(a));
  return sums;
}

#else

inline constexpr int kSumRegisters = 16;
using Term = int16_t;
TIERCEL_DOT __m128i LoadWord(const int32_t* word) { return _mm_set1_epi32(*word); }
TIERCEL_DOT __m128i LoadWeights(const int8_t* weights) {
  const __m128i bytes = _mm_loadu_si64(weights);
  return _mm_srai_epi16(_mm_unpacklo_epi8(bytes, bytes), 8);
}
TIERCEL_DOT Sums Dot(Sums sums, __m128i word, __m128i weights) {
  asm volatile("paddd %1, %0" : "+x"(sums) : "x"(_mm_madd_epi16(word, weights)));
  return sums;
}

#endif

}  // namespace tiercel::cpu::TIERCEL_ISA
// NOLINTEND(portability-simd-intrinsics)
