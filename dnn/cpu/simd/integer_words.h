#pragma once

#include "dnn/cpu/simd/dot_product.h"
#include "dnn/cpu/simd/integer_gemm.h"

// Turning bytes into the words that Dot reads.
//
// AVX2's 8-bit instruction adds each pair of products in 16 bits, and saturates. It cannot if the
// pair's two terms add up to at most 256, since no weight exceeds 128 in size. Activations crowd
// around one value, so nearly all pairs do once a base is subtracted. What lies below the base, and
// the second term of a pair that is too large, are spilled to words of their own.

// NOLINTBEGIN(portability-simd-intrinsics)
namespace tiercel::cpu::TIERCEL_ISA {

inline constexpr int kTerms = sizeof(int32_t) / sizeof(Term);

#ifdef TIERCEL_DOT_SATURATES

inline constexpr bool kHasSpills = true;

TIERCEL_DOT uint32_t NonZeroWords(__m256i words) {
  const __m256i zeros = _mm256_cmpeq_epi32(words, _mm256_setzero_si256());
  return ~_mm256_movemask_ps(_mm256_castsi256_ps(zeros)) & 0xff;
}

// Gives the end of the spills.
inline Spill* MakeRowOfWords(const MakeWordsArgs& args, const uint8_t* bytes, int64_t count,
                             int64_t first_word, Spill* spills) {
  constexpr int kRun = sizeof(__m256i);
  const __m256i flip = _mm256_set1_epi8(args.flip ? INT8_MIN : 0);
  const __m256i base = _mm256_set1_epi8(static_cast<char>(args.base));
  const int64_t first_place = args.first_place + first_word;
  const auto split = [&](__m256i run, int64_t word) __attribute__((always_inline)) {
    const __m256i above = _mm256_subs_epu8(run ^ flip, base);
    const __m256i below = _mm256_subs_epu8(base, run ^ flip);
    const __m256i pairs = _mm256_maddubs_epi16(above, _mm256_set1_epi8(1));
    const __m256i moved =
        above & _mm256_slli_epi16(_mm256_cmpgt_epi16(pairs, _mm256_set1_epi16(256)), 8);
    if (_mm256_testz_si256(moved | below, moved | below) != 0) return above;
    for (uint32_t lanes = NonZeroWords(moved | below); lanes != 0; lanes &= lanes - 1) {
      const int lane = __builtin_ctz(lanes);
      const auto place = static_cast<uint32_t>(first_place + word + lane);
      // Written in any case, since a branch would be a guess.
      *spills = {place, false, __v8si(moved)[lane]};
      spills += spills->word != 0 ? 1 : 0;
      *spills = {place, true, __v8si(below)[lane]};
      spills += spills->word != 0 ? 1 : 0;
    }
    return above ^ moved;
  };
  int32_t* words = args.words + first_word;
  int64_t i = 0;
  for (; i + kRun <= count; i += kRun) {
    const __m256i run = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(bytes + i));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(words + i / kTerms), split(run, i / kTerms));
  }
  if (i == count) return spills;
  __m256i last = base ^ flip;
  __builtin_memcpy(&last, bytes + i, count - i);
  last = split(last, i / kTerms);
  __builtin_memcpy(words + i / kTerms, &last, (count - i + kTerms - 1) / kTerms * kTerms);
  return spills;
}

#else

inline constexpr bool kHasSpills = false;

// A fixed count, which the compiler turns into vector instructions.
template <int kCount>
TIERCEL_DOT void MakeTerms(const uint8_t* __restrict bytes, uint8_t flip, Term* __restrict terms) {
  for (int i = 0; i < kCount; ++i) terms[i] = static_cast<Term>(bytes[i] ^ flip);
}

inline Spill* MakeRowOfWords(const MakeWordsArgs& args, const uint8_t* bytes, int64_t count,
                             int64_t first_word, Spill* spills) {
  constexpr int kRun = 16;
  const uint8_t flip = args.flip ? 0x80 : 0;
  auto* terms = reinterpret_cast<Term*>(args.words + first_word);
  if (count < kRun) {
    for (int64_t i = 0; i < count; ++i) MakeTerms<1>(bytes + i, flip, terms + i);
    return spills;
  }
  for (int64_t i = 0; i < count - kRun; i += kRun) MakeTerms<kRun>(bytes + i, flip, terms + i);
  MakeTerms<kRun>(bytes + count - kRun, flip, terms + count - kRun);
  return spills;
}

#endif

inline int64_t MakeWords(const MakeWordsArgs& args) {
  const int64_t words = (args.count + kTerms - 1) / kTerms;
  // Rows that lie as far apart as their words will are one long row.
  const bool joined = args.stride == words * kTerms;
  const int64_t count = args.count + (joined ? (args.rows - 1) * args.stride : 0);
  Spill* end = args.spills;
  for (int64_t row = 0; row < (joined ? 1 : args.rows); ++row) {
    end = MakeRowOfWords(args, args.bytes + row * args.stride, count, row * words, end);
  }
  return end - args.spills;
}

}  // namespace tiercel::cpu::TIERCEL_ISA
// NOLINTEND(portability-simd-intrinsics)
