#pragma once

#include "dnn/cpu/simd/loops.h"

namespace tiercel::cpu::TIERCEL_ISA {

// Parting the even elements from the odd, once for each bit of a lane's index, transposes a square.
TIERCEL_SIMD_INLINE void StoreTransposed(Vec (&lines)[kLanes], float* y, int64_t y_stride) {
  TIERCEL_UNROLL for (int bit = 0; bit < __builtin_ctz(kLanes); ++bit) {
    Vec parted[kLanes];
    TIERCEL_UNROLL for (int i = 0; i < kLanes / 2; ++i) {
      parted[i] = EvenLanes(lines[2 * i], lines[2 * i + 1]);
      parted[i + kLanes / 2] = OddLanes(lines[2 * i], lines[2 * i + 1]);
    }
    TIERCEL_UNROLL for (int i = 0; i < kLanes; ++i) lines[i] = parted[i];
  }
  TIERCEL_UNROLL for (int i = 0; i < kLanes; ++i) Store(lines[i], y + i * y_stride);
}

TIERCEL_SIMD_INLINE void TransposeSquare(const float* x, int64_t x_stride, float* y,
                                         int64_t y_stride) {
  Vec lines[kLanes];
  TIERCEL_UNROLL for (int i = 0; i < kLanes; ++i) lines[i] = Load(x + i * x_stride);
  StoreTransposed(lines, y, y_stride);
}

inline void Transpose(const MatrixRows& shared, float* y, int64_t y_stride) {
  const MatrixRows x = shared;  // A copy, which the stores cannot alias.
  // The last square along each side overlaps the one before.
  for (int64_t next_column = 0; next_column < x.columns; next_column += kLanes) {
    const int64_t column = next_column + kLanes < x.columns ? next_column : x.columns - kLanes;
    for (int64_t next_row = 0; next_row < x.rows; next_row += kLanes) {
      const int64_t row = next_row + kLanes < x.rows ? next_row : x.rows - kLanes;
      TransposeSquare(x.first + row * x.stride + column, x.stride, y + column * y_stride + row,
                      y_stride);
    }
  }
}

}  // namespace tiercel::cpu::TIERCEL_ISA
