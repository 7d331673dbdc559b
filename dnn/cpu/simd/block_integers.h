#pragma once

#include "dnn/cpu/simd/block_weights.h"
#include "dnn/cpu/simd/dot_product.h"
#include "dnn/cpu/simd/unroll.h"

// Rows that are rounded to 8 bits, times weights of 4 or 8 bits. Every instruction set gives the
// same bits.

// NOLINTBEGIN(portability-simd-intrinsics)
namespace tiercel::cpu::TIERCEL_ISA {

using Floats [[gnu::vector_size(sizeof(Accumulators))]] = float;

// AddCodes adds the products of each lane's four codes, one in each byte, and four int8. Without a
// dot product instruction, a lane holds two accumulators of 16 bits, which a run cannot overflow.
// Only VNNI takes a code of 8 bits whole. The others take its two nibbles in turn.
#if defined(__AVX512VNNI__)
inline constexpr int kWidestCode = 8;
#else
inline constexpr int kWidestCode = 4;
#endif

#if defined(__AVX512VNNI__)
TIERCEL_DOT Accumulators AddCodes(Accumulators acc, Words codes, Accumulators word) {
  return Dot(acc, __m512i(codes), __m512i(word));
}
TIERCEL_DOT Accumulators WidenAccumulators(Accumulators acc) { return acc; }
#elif defined(__ARM_FEATURE_DOTPROD)
TIERCEL_DOT Accumulators AddCodes(Accumulators acc, Words codes, Accumulators word) {
  return vdotq_s32(acc, int8x16_t(codes), int8x16_t(word));
}
TIERCEL_DOT Accumulators WidenAccumulators(Accumulators acc) { return acc; }
#elif defined(__AVX2__)
TIERCEL_DOT Accumulators AddCodes(Accumulators acc, Words codes, Accumulators word) {
  Accumulators products;
  asm("vpmaddubsw %2, %1, %0" : "=v"(products) : "v"(codes), "v"(word));
  asm volatile("vpaddw %1, %0, %0" : "+v"(acc) : "v"(products));
  return acc;
}
TIERCEL_DOT Accumulators WidenAccumulators(Accumulators acc) {
  asm("vpmaddwd %1, %0, %0" : "+v"(acc) : "v"(Halves{} + 1));
  return acc;
}
#else
TIERCEL_DOT Accumulators AddCodes(Accumulators acc, Words codes, Accumulators word) {
  return Accumulators(Halves(acc) +
                      (Halves(codes) & 0xff) * (Halves(Words(word) << 8 & 0xff00ff00) >> 8) +
                      (Halves(codes) >> 8) * (Halves(word) >> 8));
}
TIERCEL_DOT Accumulators WidenAccumulators(Accumulators acc) {
  return (Accumulators(Words(acc) << 16) >> 16) + (acc >> 16);
}
#endif

TIERCEL_DOT Floats LoadZeroPoints(const uint8_t* from) {
#if defined(__AVX512F__)
  const auto wide = Accumulators(_mm512_maskz_cvtepu8_epi32(0xffff, LoadAs<__m128i>(from)));
#elif defined(__AVX2__)
  const auto wide = Accumulators(_mm256_cvtepu8_epi32(_mm_loadu_si64(from)));
#else
  using Bytes [[gnu::vector_size(kAccumulatorLanes)]] = uint8_t;
  const auto wide = __builtin_convertvector(LoadAs<Bytes>(from), Accumulators);
#endif
  return __builtin_convertvector(wide, Floats);
}

inline void RoundRun(const float* x, RoundedRun& run) {
  // As integers, magnitudes keep their order, and NaN is the greatest.
  int32_t most = 0;
  for (int i = 0; i < kRoundedRun; ++i) {
    const int32_t magnitude = LoadAs<int32_t>(x + i) & INT32_MAX;
    most = magnitude > most ? magnitude : most;
  }
  const auto largest = __builtin_bit_cast(float, most);
  const bool finite = largest < __builtin_inff();
  // The factor must be finite too, so a run of the very smallest numbers counts as zeros.
  if (!finite || largest < 0x1p-120f) {
    run = {.scale = finite ? 0 : __builtin_nanf("")};
    return;
  }
  constexpr float kRounder = 0x1.8p23f;  // Adding it leaves the nearest integer in the lowest bits.
  const float factor = 127 / largest;
  int32_t rounded[kRoundedRun];
  int32_t sum = 0;
  for (int i = 0; i < kRoundedRun; ++i) {
    sum += rounded[i] = __builtin_bit_cast(int32_t, x[i] * factor + kRounder) -
                        __builtin_bit_cast(int32_t, kRounder);
  }
  int8_t bytes[kRoundedRun];
  for (int i = 0; i < kRoundedRun; ++i) bytes[i] = static_cast<int8_t>(rounded[i]);
  __builtin_memcpy(run.words, bytes, sizeof(bytes));
  run.scale = largest / 127;
  run.sum = static_cast<float>(sum) * run.scale;
}

inline void RoundRow(const float* x, int64_t count, RoundedRun* runs, int64_t run_count) {
  for (int64_t i = 0; i < run_count; ++i, count -= kRoundedRun) {
    if (count >= kRoundedRun) {
      RoundRun(x + i * kRoundedRun, runs[i]);
      continue;
    }
    float padded[kRoundedRun] = {};
    if (count > 0) __builtin_memcpy(padded, x + i * kRoundedRun, count * sizeof(float));
    RoundRun(padded, runs[i]);
  }
}

inline constexpr int kRoundedRows = 4;
inline constexpr int kRoundedVectors = kSumRegisters / 8;
inline constexpr int kRoundedWidth = kRoundedVectors * kAccumulatorLanes;

// Without a dot product instruction a word takes so many that unrolling would only add size.
#if defined(__AVX512VNNI__) || defined(__ARM_FEATURE_DOTPROD)
#define TIERCEL_UNROLL_RUN TIERCEL_UNROLL
#else
#define TIERCEL_UNROLL_RUN _Pragma("GCC unroll 1")
#endif

// The products of one run and its codes of kBits bits, or only their nibbles from bit `lowest` on.
template <int kRows, int kBits>
TIERCEL_DOT void MultiplyRun(const RoundedRun* a, int64_t runs, const uint8_t* b, int lowest,
                             Accumulators (&acc)[kRows][kRoundedVectors]) {
  constexpr int kFoursInWord = 8 / kBits;
  TIERCEL_UNROLL_RUN for (int word = 0; word < kRoundedRun / 4 / kFoursInWord; ++word) {
    TIERCEL_UNROLL for (int four = 0; four < kFoursInWord; ++four) {
      Words codes[kRoundedVectors];
      TIERCEL_UNROLL for (int v = 0; v < kRoundedVectors; ++v) {
        codes[v] = LoadAs<Words>(b + (word * kRoundedVectors + v) * sizeof(Words));
        if constexpr (kBits == 4) codes[v] = codes[v] >> 4 * four & 0x0f0f0f0f;
        if constexpr (kBits > kWidestCode) codes[v] = codes[v] >> lowest & 0x0f0f0f0f;
      }
      TIERCEL_UNROLL for (int r = 0; r < kRows; ++r) {
        const Accumulators terms = Accumulators{} + a[r * runs].words[word * kFoursInWord + four];
        TIERCEL_UNROLL for (int v = 0; v < kRoundedVectors; ++v) {
          acc[r][v] = AddCodes(acc[r][v], codes[v], terms);
        }
      }
    }
  }
}

template <int kRows, int kBits>
TIERCEL_DOT void AddRun(const RoundedRun* a, int64_t runs, const uint8_t* header, const uint8_t* b,
                        Floats (&totals)[kRows][kRoundedVectors]) {
  Accumulators dots[kRows][kRoundedVectors] = {};
  _Pragma("GCC unroll 1") for (int lowest = 0; lowest < kBits; lowest += kWidestCode) {
    Accumulators acc[kRows][kRoundedVectors] = {};
    MultiplyRun<kRows, kBits>(a, runs, b, lowest, acc);
    TIERCEL_UNROLL for (int r = 0; r < kRows; ++r) {
      TIERCEL_UNROLL for (int v = 0; v < kRoundedVectors; ++v) {
        dots[r][v] += Accumulators(Words(WidenAccumulators(acc[r][v])) << lowest);
      }
    }
  }
  TIERCEL_UNROLL for (int v = 0; v < kRoundedVectors; ++v) {
    const auto scale = LoadAs<Floats>(header + v * sizeof(Floats));
    const Floats zero =
        LoadZeroPoints(header + kRoundedWidth * sizeof(float) + v * kAccumulatorLanes);
    TIERCEL_UNROLL for (int r = 0; r < kRows; ++r) {
      const Floats dot = __builtin_convertvector(dots[r][v], Floats);
      totals[r][v] += (dot * a[r * runs].scale - zero * a[r * runs].sum) * scale;
    }
  }
}

// Those rows by `streams` panels, `apart` columns from each other.
template <int kRows, int kMaxStreams, int kBits>
void MultiplyRoundedTile(const RoundedGemmArgs& args, int64_t row, int64_t column, int64_t streams,
                         int64_t apart) {
  constexpr int kRunWords = kRoundedRun * kBits / 32;
  const BlockPanels& panels = args.b;
  const int64_t runs = panels.blocks * panels.words / kRunWords;
  const int64_t column_bytes = panels.blocks * (kBlockHeaderBytes + 4 * panels.words);
  const RoundedRun* a = args.a + row * runs;
  const uint8_t* b = panels.first + column * column_bytes;
  Floats totals[kMaxStreams][kRows][kRoundedVectors] = {};
  for (int64_t block = 0; block < panels.blocks; ++block) {
    const uint8_t* header = b;
    b += kBlockHeaderBytes * kRoundedWidth;
    for (int64_t word = 0; word < panels.words; word += kRunWords, ++a) {
      for (int64_t s = 0; s < (kMaxStreams == 1 ? 1 : streams); ++s) {
        const int64_t offset = s * apart * column_bytes;
        AddRun<kRows, kBits>(a, runs, header + offset, b + offset, totals[s]);
      }
      b += kRunWords * kRoundedWidth * sizeof(uint32_t);
    }
  }
  for (int64_t s = 0; s < streams; ++s, column += apart) {
    const int64_t left = panels.columns - column;
    float* c = args.c + row * args.c_stride + column;
    for (int r = 0; r < kRows; ++r, c += args.c_stride) {
      if (left >= kRoundedWidth) {
        __builtin_memcpy(c, totals[s][r], sizeof(totals[s][r]));
      } else {
        __builtin_memcpy(c, totals[s][r], left * sizeof(float));
      }
    }
  }
}

template <int kBits>
void MultiplyRoundedBy(const RoundedGemmArgs& args) {
  // Codes that go by halves would double a tile's code, and few layers have them.
  constexpr int kRows = kBits > kWidestCode ? 1 : kRoundedRows;
  const int64_t count = (args.b.columns + kRoundedWidth - 1) / kRoundedWidth;
  const int64_t apart = (count + kBlockStreams - 1) / kBlockStreams;
  const int64_t tiled_rows = kRows == 1 ? 0 : args.rows - args.rows % kRows;
  for (int64_t first = 0; first < apart; ++first) {
    for (int64_t row = tiled_rows; row < args.rows; ++row) {
      MultiplyRoundedTile<1, kBlockStreams, kBits>(args, row, first * kRoundedWidth,
                                                   (count - first + apart - 1) / apart,
                                                   apart * kRoundedWidth);
    }
    if constexpr (kRows > 1) {
      for (int64_t panel = first; panel < count; panel += apart) {
        for (int64_t row = 0; row < tiled_rows; row += kRows) {
          MultiplyRoundedTile<kRows, 1, kBits>(args, row, panel * kRoundedWidth, 1, 0);
        }
      }
    }
  }
}

inline void MultiplyRounded(const RoundedGemmArgs& args) {
  (args.b.bits == 4 ? MultiplyRoundedBy<4> : MultiplyRoundedBy<8>)(args);
}

}  // namespace tiercel::cpu::TIERCEL_ISA
// NOLINTEND(portability-simd-intrinsics)
