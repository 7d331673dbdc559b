#pragma once

#include "dnn/cpu/simd/rows.h"

// GEMV: multiplies one vector by a matrix that is read where it lies, for when packing the matrix
// would take longer than using it.

namespace tiercel::cpu::TIERCEL_ISA {

inline void DotRows(const float* x, const MatrixRows& shared, float* y) {
  const MatrixRows matrix = shared;  // A copy, which the stores cannot alias.
  const float* row = matrix.first;
  for (int64_t r = 0; r < matrix.rows; ++r, row += matrix.stride) {
    y[r] = SumOfLanes(FoldVectors<SumFold>(
        matrix.columns, [=](int64_t i, auto lanes)
                            TIERCEL_SIMD_LAMBDA { return lanes.Get(x + i) * lanes.Get(row + i); }));
  }
}

template <int kVectors, class Lanes>
TIERCEL_SIMD_INLINE void MixColumns(const float* x, const MatrixRows& matrix, int64_t column,
                                    Lanes lanes, float* y) {
  Vec acc[kVectors];
  TIERCEL_UNROLL for (Vec& sum : acc) sum = Splat(0);
  const float* row = matrix.first + column;
  for (int64_t r = 0; r < matrix.rows; ++r, row += matrix.stride) {
    const Vec broadcast = Splat(x[r]);
    TIERCEL_UNROLL for (int v = 0; v < kVectors; ++v) {
      acc[v] = MulAdd(broadcast, lanes.Get(row + v * kLanes), acc[v]);
    }
  }
  TIERCEL_UNROLL for (int v = 0; v < kVectors; ++v) lanes.Put(acc[v], y + column + v * kLanes);
}

inline void MixRows(const float* x, const MatrixRows& matrix, float* y) {
  // A usual attention head is then read in one pass.
  constexpr int kColumns = 64;
  constexpr int kVectors = kColumns / kLanes < kRegisters / 2 ? kColumns / kLanes : kRegisters / 2;
  int64_t done = 0;
  for (; done + kVectors * kLanes <= matrix.columns; done += kVectors * kLanes) {
    MixColumns<kVectors>(x, matrix, done, AllLanes(), y);
  }
  ForEachVector(matrix.columns - done, [&](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA {
    MixColumns<1>(x, matrix, done + i, lanes, y);
  });
}

}  // namespace tiercel::cpu::TIERCEL_ISA
