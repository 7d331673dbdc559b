#pragma once

#include "dnn/cpu/simd/dot_product.h"
#include "dnn/cpu/simd/unroll.h"

// Arm's i8mm multiplies two rows of two words by two columns in one instruction, with twice the
// products of sdot. It reads the same words and panels, which are interleaved in registers.

// NOLINTBEGIN(portability-simd-intrinsics)
namespace tiercel::cpu::TIERCEL_ISA {

// Adds the first `words`, an even number, to a tile whose rows are `stride` words apart.
template <int kRows, int kAcross>
TIERCEL_DOT void AddPairsOfWords(const int32_t* a, int64_t stride, const int8_t* b, int64_t words,
                                 Accumulators (&acc)[kRows][kAcross]) {
  // Between two rows of four columns, and two squares of two by two.
  const auto regroup = [&]() __attribute__((always_inline)) {
    TIERCEL_UNROLL for (int r = 0; r < kRows; r += 2) {
      TIERCEL_UNROLL for (int v = 0; v < kAcross; ++v) {
        const Accumulators upper = acc[r][v];
        acc[r][v] = __builtin_shufflevector(upper, acc[r + 1][v], 0, 1, 4, 5);
        acc[r + 1][v] = __builtin_shufflevector(upper, acc[r + 1][v], 2, 3, 6, 7);
      }
    }
  };
  regroup();
  for (int64_t k = 0; k < words; k += 2, b += 2 * kAcross * sizeof(Accumulators)) {
    int8x16_t rows[kRows / 2];
    TIERCEL_UNROLL for (int r = 0; r < kRows; r += 2) {
      const int32_t* upper = a + r * stride + k;
      rows[r / 2] = int8x16_t(vcombine_s32(vld1_s32(upper), vld1_s32(upper + stride)));
    }
    TIERCEL_UNROLL for (int v = 0; v < kAcross; ++v) {
      const auto first = LoadAs<Accumulators>(b + v * sizeof(Accumulators));
      const auto second = LoadAs<Accumulators>(b + (kAcross + v) * sizeof(Accumulators));
      const auto left = int8x16_t(vzip1q_s32(first, second));
      const auto right = int8x16_t(vzip2q_s32(first, second));
      TIERCEL_UNROLL for (int r = 0; r < kRows; r += 2) {
        acc[r][v] = vmmlaq_s32(acc[r][v], rows[r / 2], left);
        acc[r + 1][v] = vmmlaq_s32(acc[r + 1][v], rows[r / 2], right);
        TIERCEL_KEEP_ORDER(acc[r][v]);
        TIERCEL_KEEP_ORDER(acc[r + 1][v]);
      }
    }
  }
  regroup();
}

}  // namespace tiercel::cpu::TIERCEL_ISA
// NOLINTEND(portability-simd-intrinsics)
