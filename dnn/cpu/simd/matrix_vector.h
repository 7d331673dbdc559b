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

template <int kColumns>
void DotTapsOfColumns(const GemmArgs& args, int64_t column) {
  constexpr int kRows = kRegisters / 8;
  const int64_t k_size = args.k_size;
  const int64_t whole_k = args.taps * k_size;
  for (int64_t first = 0; first < args.rows; first += kRows) {
    // The last row stands in for any that are missing.
    const auto row = [&](int r) { return first + r < args.rows ? first + r : args.rows - 1; };
    Vec acc[kRows][kColumns];
    TIERCEL_UNROLL for (int i = 0; i < kRows * kColumns; ++i) acc[i / kColumns][i % kColumns] =
        Splat(0);
    const float* b = args.b + column * whole_k;
    for (int64_t tap = 0; tap < args.taps; ++tap, b += k_size) {
      const float* a[kRows];
      TIERCEL_UNROLL for (int r = 0; r < kRows; ++r) a[r] =
          args.a_table[row(r) * args.a_stride + tap];
      ForEachVector(k_size, [&](int64_t k, auto lanes) TIERCEL_SIMD_LAMBDA {
        Vec weights[kColumns];
        TIERCEL_UNROLL for (int j = 0; j < kColumns; ++j) weights[j] =
            lanes.Get(b + j * whole_k + k);
        TIERCEL_UNROLL for (int r = 0; r < kRows; ++r) {
          const Vec x = lanes.Get(a[r] + k);
          TIERCEL_UNROLL for (int j = 0; j < kColumns; ++j) AddProduct(acc[r][j], x, weights[j]);
        }
      });
    }
    TIERCEL_UNROLL for (int r = 0; r < kRows; ++r) {
      float* c = args.c + row(r) * args.c_stride + column;
      TIERCEL_UNROLL for (int j = 0; j < kColumns; ++j) c[j] = SumOfLanes(acc[r][j]);
    }
  }
}

inline void DotTaps(const GemmArgs& args) {
  int64_t column = 0;
  for (; column + 3 <= args.columns; column += 3) DotTapsOfColumns<3>(args, column);
  for (; column < args.columns; ++column) DotTapsOfColumns<1>(args, column);
  const RegisterEpilogue epilogue = args.epilogue;
  for (int64_t row = 0; row < args.rows; ++row) {
    float* c = args.c + row * args.c_stride;
    ForEachVector(args.columns, [&](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA {
      const Vec sum = lanes.Get(c + i) + GetOrZero(lanes, epilogue.bias, i);
      lanes.Put(Finish(sum, epilogue, row, i, lanes), c + i);
    });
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
