#pragma once

#include <utility>

#include "dnn/cpu/simd/gemm.h"

// NEON's GEMM of 16-bit floats. One register holds four words of a row, whose lanes multiply the
// weights in turn. A tile gives plain sums, and one loop applies the epilogue, which keeps it
// small.

// NOLINTBEGIN(portability-simd-intrinsics)
namespace tiercel::cpu::TIERCEL_ISA {

inline constexpr int kPairRows = 4;

struct PairPanel {
  const float* first;
  int64_t width;  // A multiple of the lanes.
  int64_t words;
};

using RowSums = float[kPanelWidth];

template <int kCount>
TIERCEL_SIMD_INLINE void ForEachLane(auto body) {
  [&]<int... kLane>(std::integer_sequence<int, kLane...>) TIERCEL_SIMD_LAMBDA {
    (body.template operator()<kLane>(), ...);
  }(std::make_integer_sequence<int, kCount>());
}

// Calls add.operator()<kWords>(terms) for each run of four words of the rows, and then of one.
template <int kRows>
TIERCEL_SIMD_INLINE void ForEachRun(const float* const* rows, int64_t words, auto add) {
  float32x4_t terms[kRows];
  int64_t k = 0;
  for (; k + kLanes <= words; k += kLanes) {
    TIERCEL_UNROLL for (int r = 0; r < kRows; ++r) terms[r] = vld1q_f32(rows[r] + k);
    add.template operator()<kLanes>(terms);
  }
  _Pragma("GCC unroll 1") for (; k < words; ++k) {
    TIERCEL_UNROLL for (int r = 0; r < kRows; ++r) terms[r] = vld1q_dup_f32(rows[r] + k);
    add.template operator()<1>(terms);
  }
}

// The instructions are written out and volatile, since compilers that may reorder them run out of
// registers.

#ifdef TIERCEL_ARM_BF16

// Each word of the panel holds two terms of one column.
template <int kRows>
[[gnu::noinline]] void SumPairs(const float* const* rows, const PairPanel& panel, RowSums* sums) {
  // A narrow panel's last vector stands in for those that it lacks.
  int64_t places[kPanelVectors];
  TIERCEL_UNROLL for (int v = 0; v < kPanelVectors; ++v) {
    places[v] = v * kLanes < panel.width ? v * kLanes : panel.width - kLanes;
  }
  const float* b = panel.first;
  float32x4_t totals[kRows][kPanelVectors] = {};
  ForEachRun<kRows>(rows, panel.words, [&]<int kWords>(const auto& terms) TIERCEL_SIMD_LAMBDA {
    ForEachLane<kWords>([&]<int kWord>() TIERCEL_SIMD_LAMBDA {
      TIERCEL_UNROLL for (int v = 0; v < kPanelVectors; ++v) {
        const float32x4_t weights = vld1q_f32(b + places[v]);
        TIERCEL_UNROLL for (int r = 0; r < kRows; ++r) {
          asm volatile("bfdot %0.4s, %1.8h, %2.2h[%3]"
                       : "+w"(totals[r][v])
                       : "w"(weights), "w"(terms[r]), "i"(kWord));
        }
      }
      b = Opaque(b + panel.width);
    });
  });
  TIERCEL_UNROLL for (int r = 0; r < kRows; ++r) {
    TIERCEL_UNROLL for (int v = 0; v < kPanelVectors; ++v) {
      vst1q_f32(sums[r] + v * kLanes, totals[r][v]);
    }
  }
}

#else

// A row of the panel's words holds the first terms of all its columns, and then the second terms.

// One row in float32's arithmetic.
[[gnu::noinline]] inline void SumWidened(const float* row, const PairPanel& panel, float* sums) {
  const auto* a = reinterpret_cast<const float16_t*>(row);
  for (int64_t column = 0; column < panel.width; column += kLanes) {
    const float16_t* b = reinterpret_cast<const float16_t*>(panel.first) + column;
    float32x4_t totals[2] = {};
    for (int64_t k = 0; k < 2 * panel.words; k += 2) {
      TIERCEL_UNROLL for (int i = 0; i < 2; ++i, b += panel.width) {
        totals[i] = vfmaq_n_f32(totals[i], vcvt_f32_f16(vld1_f16(b)), a[k + i]);
      }
    }
    vst1q_f32(sums + column, vaddq_f32(totals[0], totals[1]));
  }
}

TIERCEL_SIMD_INLINE void AddWidened(float32x4_t& low, float32x4_t& high, float16x8_t halves) {
#ifdef __ARM_FEATURE_FP16_FML
  asm volatile("fmlal %0.4s, %2.4h, %3.4h\n\tfmlal2 %1.4s, %2.4h, %3.4h"
               : "+&w"(low), "+&w"(high)
               : "w"(halves), "w"(vdupq_n_f16(1)));
#else
  float32x4_t wide;
  asm volatile(
      "fcvtl %2.4s, %3.4h\n\tfcvtl2 %3.4s, %3.8h\n\t"
      "fadd %0.4s, %0.4s, %2.4s\n\tfadd %1.4s, %1.4s, %3.4s"
      : "+w"(low), "+w"(high), "=&w"(wide), "+w"(halves));
#endif
}

// So many terms are summed in float16, eight columns at once, and then added to a float32 total.
// With eight terms, a few results in a million err by more than the checker's four roundings.
inline constexpr int kHalfTerms = 4;

template <int kRows>
TIERCEL_SIMD_INLINE void SumInHalves(const float* const* rows, const PairPanel& panel,
                                     RowSums* sums) {
  // In a narrow panel the two vectors overlap.
  const int64_t width = panel.width;
  const int64_t places[2] = {0, width - 2 * kLanes};
  const auto* b = reinterpret_cast<const float16_t*>(panel.first);
  float32x4_t totals[kRows][2][2] = {};
  ForEachRun<kRows>(rows, panel.words, [&]<int kWords>(const auto& terms) TIERCEL_SIMD_LAMBDA {
    float16x8_t halves[kRows][2];
    ForEachLane<2 * kWords>([&]<int kTerm>() TIERCEL_SIMD_LAMBDA {
      TIERCEL_UNROLL for (int v = 0; v < 2; ++v) {
        const float16x8_t weights = vld1q_f16(b + places[v]);
        TIERCEL_UNROLL for (int r = 0; r < kRows; ++r) {
          if constexpr (kTerm % kHalfTerms == 0) {
            asm volatile("fmul %0.8h, %1.8h, %2.h[%3]"
                         : "=w"(halves[r][v])
                         : "w"(weights), "x"(terms[r]), "i"(kTerm));
          } else {
            asm volatile("fmla %0.8h, %1.8h, %2.h[%3]"
                         : "+w"(halves[r][v])
                         : "w"(weights), "x"(terms[r]), "i"(kTerm));
          }
        }
      }
      b = Opaque(b + width);
      if constexpr ((kTerm + 1) % kHalfTerms == 0 || kTerm + 1 == 2 * kWords) {
        TIERCEL_UNROLL for (int r = 0; r < kRows; ++r) {
          TIERCEL_UNROLL for (int v = 0; v < 2; ++v) {
            AddWidened(totals[r][v][0], totals[r][v][1], halves[r][v]);
          }
        }
      }
    });
  });
  TIERCEL_UNROLL for (int r = 0; r < kRows; ++r) {
    TIERCEL_UNROLL for (int v = 0; v < kPanelVectors; ++v) {
      vst1q_f32(sums[r] + places[v / 2] + v % 2 * kLanes, totals[r][v / 2][v % 2]);
    }
  }
}

// False if float16's range may have spoiled a row's sums. An overflow leaves one of them infinite
// or NaN. An underflow errs by up to 2^-25 for each term, which must be small beside the largest.
TIERCEL_SIMD_INLINE bool KeptInRange(const float* sums, const PairPanel& panel) {
  float32x4_t sizes = {};
  for (int64_t i = 0; i < panel.width; i += kLanes) {
    sizes = vmaxq_f32(sizes, vabsq_f32(vld1q_f32(sums + i)));
  }
  const float largest = vmaxvq_f32(sizes);
  return largest < kInfinity && largest * largest >= static_cast<float>(panel.words) * 0x1p-25f;
}

template <int kRows>
[[gnu::noinline]] void SumPairs(const float* const* rows, const PairPanel& panel, RowSums* sums) {
  const bool fills_a_vector = panel.width > kLanes;
  if (fills_a_vector) SumInHalves<kRows>(rows, panel, sums);
  _Pragma("GCC unroll 1") for (int r = 0; r < kRows; ++r) {
    if (!fills_a_vector || !KeptInRange(sums[r], panel)) SumWidened(rows[r], panel, sums[r]);
  }
}

#endif

inline void MultiplyPairs(const GemmArgs& shared) {
  const GemmArgs args = shared;  // A copy, which the stores cannot alias.
  for (int64_t row = 0; row < args.rows; row += kPairRows) {
    const int64_t count = args.rows - row < kPairRows ? args.rows - row : kPairRows;
    // The last row stands in for those that a tile lacks.
    const float* rows[kPairRows];
    TIERCEL_UNROLL for (int r = 0; r < kPairRows; ++r) {
      rows[r] = args.a + args.a_offset + (row + (r < count ? r : count - 1)) * args.a_stride;
    }
    for (int64_t column = 0; column < args.columns; column += kPanelWidth) {
      const int64_t left = args.columns - column;
      const int64_t columns = left < kPanelWidth ? left : kPanelWidth;
      const int64_t width = (columns + kLanes - 1) / kLanes * kLanes;
      const PairPanel panel = {args.b + column * args.packed_k + args.b_row * width, width,
                               args.k_size};
      RowSums sums[kPairRows];
      (count == 1 ? SumPairs<1> : SumPairs<kPairRows>)(rows, panel, sums);
      for (int64_t r = 0; r < count; ++r) {
        float* c = args.c + (row + r) * args.c_stride;
        const float* start = args.accumulate ? c : args.epilogue.bias;
        ForEachVector(columns, [&](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA {
          const Vec sum = GetOrZero(lanes, start, column + i) + Load(sums[r] + i);
          lanes.Put(Finish(sum, args.epilogue, row + r, column + i, lanes), c + column + i);
        });
      }
    }
  }
}

}  // namespace tiercel::cpu::TIERCEL_ISA
// NOLINTEND(portability-simd-intrinsics)
