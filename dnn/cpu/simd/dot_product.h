#pragma once

#include <cstdint>

#include "dnn/cpu/simd/unroll.h"

// The integer dot product of the instruction set that the compiler's flags select:
//
//   Term                      what a word holds two or four of
//   LoadWord(address)         one word, ready for Dot
//   LoadWeights(address)      the int8 weights that one word meets in kLanes columns
//   Dot(acc, word, weights)
//
// Where TIERCEL_DOT_PAIRS is defined, DotPairs does likewise with pairs of int16.
// Where TIERCEL_DOT_LANES is defined, DotLanes takes a word of uint8 for each lane, and WidenBytes
// loads one byte into each.
// Where TIERCEL_DOT_SATURATES is defined, Dot is exact only on what integer_words.h makes.

#if defined(TIERCEL_EMULATE_VECTORS)
#elif defined(__aarch64__)
#include <arm_neon.h>
#elif defined(__wasm__)
#include <wasm_simd128.h>
#elif defined(__AVX2__)
#include <immintrin.h>
#else
#include <emmintrin.h>
#endif

#define TIERCEL_DOT [[gnu::always_inline]] inline

// NOLINTBEGIN(portability-simd-intrinsics)
namespace tiercel::cpu::TIERCEL_ISA {

inline constexpr int kAccumulatorLanes = TIERCEL_LANES;
using Accumulators [[gnu::vector_size(4 * kAccumulatorLanes)]] = int32_t;
using Halves [[gnu::vector_size(sizeof(Accumulators))]] = int16_t;
using Words [[gnu::vector_size(sizeof(Accumulators))]] = uint32_t;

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
inline Accumulators Dot(Accumulators acc, const Term* word, const int8_t* weights) {
  for (int i = 0; i < 4 * kAccumulatorLanes; ++i) acc[i / 4] += word[i % 4] * weights[i];
  return acc;
}

#define TIERCEL_DOT_LANES
inline Words WidenBytes(const uint8_t* bytes) {
  Words words;
  for (int i = 0; i < kAccumulatorLanes; ++i) words[i] = bytes[i];
  return words;
}
inline Accumulators DotLanes(Accumulators acc, Words words, Words weights) {
  for (int bit = 0; bit < 32; bit += 8) {
    acc += Accumulators(words >> bit & 0xff) * (Accumulators(weights << (24 - bit)) >> 24);
  }
  return acc;
}

#define TIERCEL_DOT_PAIRS
inline Accumulators DotPairs(Accumulators acc, Accumulators a, Accumulators b) {
  const auto low = [](Accumulators pairs) { return Accumulators(Words(pairs) << 16) >> 16; };
  return Accumulators(Words(acc) + Words(low(a) * low(b)) + Words((a >> 16) * (b >> 16)));
}

#elif defined(__ARM_FEATURE_DOTPROD)

inline constexpr int kSumRegisters = 32;
using Term = int8_t;
TIERCEL_DOT int8x8_t LoadWord(const int32_t* word) {
  return vcreate_s8(static_cast<uint32_t>(*word));
}
TIERCEL_DOT int8x16_t LoadWeights(const int8_t* weights) { return vld1q_s8(weights); }
TIERCEL_DOT Accumulators Dot(Accumulators acc, int8x8_t word, int8x16_t weights) {
  acc = vdotq_lane_s32(acc, weights, word, 0);
  TIERCEL_KEEP_ORDER(acc);
  return acc;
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
TIERCEL_DOT Accumulators Dot(Accumulators acc, int16x4_t word, int16x8_t weights) {
  acc = vmlal_high_lane_s16(vmlal_lane_s16(acc, vget_low_s16(weights), word, 0), weights, word, 1);
  TIERCEL_KEEP_ORDER(acc);
  return acc;
}

#elif defined(__wasm__)

inline constexpr int kSumRegisters = 16;
using Term = int16_t;
TIERCEL_DOT v128_t LoadWord(const int32_t* word) { return wasm_v128_load32_splat(word); }
TIERCEL_DOT v128_t LoadWeights(const int8_t* weights) { return wasm_i16x8_load8x8(weights); }
TIERCEL_DOT Accumulators Dot(Accumulators acc, v128_t word, v128_t weights) {
  return wasm_i32x4_add(acc, wasm_i32x4_dot_i16x8(word, weights));
}

#elif defined(__AVX512VNNI__) || defined(__AVXVNNI__)

#ifdef __AVX512VNNI__
#define TIERCEL_VNNI(name) #name " %2, %1, %0"
#define TIERCEL_WIDEN_BYTES(bytes) _mm512_cvtepu8_epi32(LoadAs<__m128i>(bytes))
#else
#define TIERCEL_VNNI(name) "%{vex%} " #name " %2, %1, %0"
#define TIERCEL_WIDEN_BYTES(bytes) _mm256_cvtepu8_epi32(_mm_loadu_si64(bytes))
#endif

inline constexpr int kSumRegisters = kAccumulatorLanes == 16 ? 32 : 16;
using Term = uint8_t;
TIERCEL_DOT Accumulators LoadWord(const int32_t* word) { return Accumulators{} + *word; }
TIERCEL_DOT Accumulators LoadWeights(const int8_t* weights) {
  return LoadAs<Accumulators>(weights);
}
TIERCEL_DOT Accumulators Dot(Accumulators acc, auto word, auto weights) {
  // As an intrinsic, GCC copies each accumulator to another register and back.
  asm(TIERCEL_VNNI(vpdpbusd) : "+v"(acc) : "v"(word), "v"(weights));
  return acc;
}

#define TIERCEL_DOT_LANES
TIERCEL_DOT Words WidenBytes(const uint8_t* bytes) { return Words(TIERCEL_WIDEN_BYTES(bytes)); }
TIERCEL_DOT Accumulators DotLanes(Accumulators acc, Words words, Words weights) {
  return Dot(acc, words, weights);
}

#define TIERCEL_DOT_PAIRS
TIERCEL_DOT Accumulators DotPairs(Accumulators acc, Accumulators a, Accumulators b) {
  asm(TIERCEL_VNNI(vpdpwssd) : "+v"(acc) : "v"(a), "v"(b));
  return acc;
}

#elif defined(__AVX2__)

#define TIERCEL_DOT_SATURATES
inline constexpr int kSumRegisters = kAccumulatorLanes == 16 ? 32 : 16;
using Term = uint8_t;
TIERCEL_DOT Accumulators LoadWord(const int32_t* word) { return Accumulators{} + *word; }
TIERCEL_DOT Accumulators LoadWeights(const int8_t* weights) {
  return LoadAs<Accumulators>(weights);
}
TIERCEL_DOT Accumulators Dot(Accumulators acc, Accumulators word, Accumulators weights) {
  // As intrinsics, GCC reorders the additions and then needs more registers than there are.
  Accumulators products;
  asm volatile("vpmaddubsw %3, %2, %1; vpmaddwd %4, %1, %1; vpaddd %1, %0, %0"
               : "+v"(acc), "=&v"(products)
               : "v"(word), "v"(weights), "v"(Accumulators{} + 0x10001));
  return acc;
}

#define TIERCEL_DOT_PAIRS
TIERCEL_DOT Accumulators DotPairs(Accumulators acc, Accumulators a, Accumulators b) {
  asm("vpmaddwd %2, %1, %0" : "=v"(a) : "v"(a), "v"(b));
  asm volatile("vpaddd %1, %0, %0" : "+v"(acc) : "v"(a));
  return acc;
}

#else

inline constexpr int kSumRegisters = 16;
using Term = int16_t;
TIERCEL_DOT __m128i LoadWord(const int32_t* word) { return _mm_set1_epi32(*word); }
TIERCEL_DOT __m128i LoadWeights(const int8_t* weights) {
  const __m128i bytes = _mm_loadu_si64(weights);
  return _mm_srai_epi16(_mm_unpacklo_epi8(bytes, bytes), 8);
}
TIERCEL_DOT Accumulators Dot(Accumulators acc, __m128i word, __m128i weights) {
  asm volatile("paddd %1, %0" : "+x"(acc) : "x"(_mm_madd_epi16(word, weights)));
  return acc;
}

#endif

}  // namespace tiercel::cpu::TIERCEL_ISA
// NOLINTEND(portability-simd-intrinsics)
