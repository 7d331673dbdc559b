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
// Only VNNI and i8mm take a code of 8 bits whole. The others take its two nibbles in turn.
#if defined(__AVX512VNNI__) || defined(__ARM_FEATURE_MATMUL_INT8)
inline constexpr int kWidestCode = 8;
#else
inline constexpr int kWidestCode = 4;
#endif

#if defined(__AVX512VNNI__)
TIERCEL_DOT Accumulators AddCodes(Accumulators acc, Words codes, Accumulators word) {
  return Dot(acc, codes, word);
}
TIERCEL_DOT Accumulators WidenAccumulators(Accumulators acc) { return acc; }
#elif defined(__ARM_FEATURE_DOTPROD)
TIERCEL_DOT Accumulators AddCodes(Accumulators acc, Words codes, Accumulators word) {
#ifdef __ARM_FEATURE_MATMUL_INT8
  return vusdotq_s32(acc, uint8x16_t(codes), int8x16_t(word));
#else
  return vdotq_s32(acc, int8x16_t(codes), int8x16_t(word));
#endif
}
TIERCEL_DOT Accumulators WidenAccumulators(Accumulators acc) { return acc; }
#elif defined(__aarch64__) && !defined(TIERCEL_EMULATE_VECTORS)
TIERCEL_DOT Accumulators AddCodes(Accumulators acc, Words codes, Accumulators word) {
  // As intrinsics, GCC holds each half of the codes in a register of its own.
  Halves low;
  Halves high;
  asm volatile(
      "smull %1.8h, %3.8b, %4.8b\n\tsmull2 %2.8h, %3.16b, %4.16b\n\t"
      "addp %1.8h, %1.8h, %2.8h\n\tadd %0.8h, %0.8h, %1.8h"
      : "+w"(acc), "=&w"(low), "=&w"(high)
      : "w"(codes), "w"(word));
  return acc;
}
TIERCEL_DOT Accumulators WidenAccumulators(Accumulators acc) { return vpaddlq_s16(int16x8_t(acc)); }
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

inline constexpr int kRoundedVectors = kSumRegisters / 8;  // In a panel.
inline constexpr int kRoundedWidth = kRoundedVectors * kAccumulatorLanes;
inline constexpr int kRunFours = kRoundedRun / 4;
// Their totals stay in the first-level cache.
inline constexpr int kRoundedRows = 32;
// Far enough to cover memory's latency. With this, one stream of weights is faster than several.
inline constexpr int kPrefetchBytes = 3072;

// One run of some of a panel's columns, with a code in each byte.
template <int kBits>
struct HeldRun {
  static constexpr int kParts = kBits > kWidestCode ? 2 : 1;  // Nibbles that go in turn.
  static constexpr bool kIsWhole = kBits == 8 && kParts == 1;
  // The codes take half the registers for so many vectors. Rows stream past them.
#ifdef __aarch64__
  static constexpr int kHeldVectors = kSumRegisters / 16 / kParts;
#else
  // Here an instruction can read from memory those that do not fit.
  static constexpr int kHeldVectors = kSumRegisters / 16;
#endif

  TIERCEL_DOT HeldRun(const uint8_t* header, const uint8_t* b, int first) {
    TIERCEL_UNROLL for (int v = 0; v < kHeldVectors; ++v) {
      scales[v] = LoadAs<Floats>(header + (first + v) * sizeof(Floats));
      zeros[v] =
          LoadZeroPoints(header + kRoundedWidth * sizeof(float) + (first + v) * kAccumulatorLanes);
      TIERCEL_UNROLL for (int i = 0; i < kRunFours * kParts; ++i) {
        const int word = kIsWhole ? i : i / 2;
        const auto all = LoadAs<Words>(b + (word * kRoundedVectors + first + v) * sizeof(Words));
        codes[i][v] = kIsWhole ? all : all >> i % 2 * 4 & 0x0f0f0f0f;
      }
    }
  }

  TIERCEL_DOT void AddProducts(const RoundedRun& a, Floats* totals) const {
    Accumulators acc[kHeldVectors][kParts] = {};
    TIERCEL_UNROLL for (int i = 0; i < kRunFours * kParts; ++i) {
      const Accumulators terms = Accumulators{} + a.words[i / kParts];
      TIERCEL_UNROLL for (int v = 0; v < kHeldVectors; ++v) {
        acc[v][i % kParts] = AddCodes(acc[v][i % kParts], codes[i][v], terms);
      }
    }
    TIERCEL_UNROLL for (int v = 0; v < kHeldVectors; ++v) {
      Accumulators whole = WidenAccumulators(acc[v][0]);
      if constexpr (kParts == 2) whole += Accumulators(Words(WidenAccumulators(acc[v][1])) << 4);
      AddScaled(whole, a, v, totals);
    }
  }

  TIERCEL_DOT void AddScaled(Accumulators dot, const RoundedRun& a, int v, Floats* totals) const {
    totals[v] += (__builtin_convertvector(dot, Floats) * a.scale - zeros[v] * a.sum) * scales[v];
  }

#ifdef __ARM_FEATURE_MATMUL_INT8
  // One instruction multiplies eight codes of two columns by two rows. This regroups the codes for
  // it, so nothing else may follow.
  TIERCEL_DOT void AddPairsOfRows(const RoundedRun* a, int64_t stride, int64_t pairs,
                                  Floats* totals) {
    TIERCEL_UNROLL for (int i = 0; i < kRunFours; i += 2) {
      TIERCEL_UNROLL for (int v = 0; v < kHeldVectors; ++v) {
        const Words first = codes[i][v];
        codes[i][v] = vzip1q_u32(first, codes[i + 1][v]);
        codes[i + 1][v] = vzip2q_u32(first, codes[i + 1][v]);
      }
    }
    for (; pairs > 0; --pairs, a += 2 * stride, totals += 2 * kRoundedVectors) {
      Accumulators acc[kHeldVectors][2] = {};
      TIERCEL_UNROLL for (int i = 0; i < kRunFours; i += 2) {
        const auto rows =
            int8x16_t(vcombine_s32(vld1_s32(a->words + i), vld1_s32(a[stride].words + i)));
        TIERCEL_UNROLL for (int v = 0; v < 2 * kHeldVectors; ++v) {
          acc[v / 2][v % 2] =
              vusmmlaq_s32(acc[v / 2][v % 2], uint8x16_t(codes[i + v % 2][v / 2]), rows);
        }
      }
      TIERCEL_UNROLL for (int v = 0; v < kHeldVectors; ++v) {
        AddScaled(vuzp1q_s32(acc[v][0], acc[v][1]), *a, v, totals);
        AddScaled(vuzp2q_s32(acc[v][0], acc[v][1]), a[stride], v, totals + kRoundedVectors);
      }
    }
  }
#endif

  Words codes[kRunFours * kParts][kHeldVectors];
  Floats scales[kHeldVectors];
  Floats zeros[kHeldVectors];
};

// Adds `rows` rows times the panel at `b` to `totals`.
template <int kBits>
TIERCEL_DOT void MultiplyRoundedPanel(const RoundedRun* a, int64_t rows, int64_t runs,
                                      int64_t block_runs, const uint8_t* b, Floats* totals) {
  constexpr int kHeaderBytes = kBlockHeaderBytes * kRoundedWidth;
  constexpr int kRunBytes = kRoundedRun * kBits / 8 * kRoundedWidth;
  constexpr int kHeldVectors = HeldRun<kBits>::kHeldVectors;
  constexpr int kShare = (kHeaderBytes + kRunBytes) / kRoundedVectors;
  for (int64_t run = 0; run < runs;) {
    const uint8_t* header = b;
    b += kHeaderBytes;
    for (const int64_t end = run + block_runs; run < end; ++run, b += kRunBytes) {
      _Pragma("GCC unroll 1") for (int first = 0; first < kRoundedVectors; first += kHeldVectors) {
        const uintptr_t ahead = reinterpret_cast<uintptr_t>(b) + kPrefetchBytes + first * kShare;
        TIERCEL_UNROLL for (int i = 0; i < kHeldVectors * kShare; i += 64) {
          __builtin_prefetch(reinterpret_cast<const void*>(ahead + i));
        }
        HeldRun<kBits> held(header, b, first);
#ifdef __ARM_FEATURE_MATMUL_INT8
        const int64_t odd = rows % 2;
        if (odd != 0) held.AddProducts(a[run], totals + first);
        if (rows == 1) continue;
        held.AddPairsOfRows(a + odd * runs + run, runs, rows / 2,
                            totals + odd * kRoundedVectors + first);
#else
        for (int64_t r = 0; r < rows; ++r) {
          held.AddProducts(a[r * runs + run], totals + r * kRoundedVectors + first);
        }
#endif
      }
    }
  }
}

template <int kBits>
void MultiplyRoundedBy(const RoundedGemmArgs& args) {
  const BlockPanels& panels = args.b;
  const int64_t block_runs = panels.words * (32 / kBits) / kRoundedRun;
  const int64_t runs = panels.blocks * block_runs;
  const int64_t column_bytes = panels.blocks * (kBlockHeaderBytes + 4 * panels.words);
  for (int64_t column = 0; column < panels.columns; column += kRoundedWidth) {
    for (int64_t row = 0; row < args.rows; row += kRoundedRows) {
      const int64_t rows = args.rows - row < kRoundedRows ? args.rows - row : kRoundedRows;
      Floats totals[kRoundedRows * kRoundedVectors];
      for (int64_t i = 0; i < rows * kRoundedVectors; ++i) totals[i] = Floats{};
      MultiplyRoundedPanel<kBits>(args.a + row * runs, rows, runs, block_runs,
                                  panels.first + column * column_bytes, totals);
      const int64_t left = panels.columns - column;
      for (int64_t r = 0; r < rows; ++r) {
        float* c = args.c + (row + r) * args.c_stride + column;
        if (left >= kRoundedWidth) {
          __builtin_memcpy(c, totals + r * kRoundedVectors, kRoundedWidth * sizeof(float));
        } else {
          __builtin_memcpy(c, totals + r * kRoundedVectors, left * sizeof(float));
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
