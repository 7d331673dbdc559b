#pragma once

#include "dnn/cuda/device/params.h"

// Needs A, B, Y and Total. A block computes a square tile, and each thread 4x4 elements of it.

namespace tiercel::cuda::gemm {

inline constexpr int kMatMulTile = 64;

struct MatMulParams {
  int64_t rows;
  int64_t columns;
  int64_t k_size;
  int64_t a_strides[2];
  int64_t b_strides[2];
  Walk<2> batches;
};

}  // namespace tiercel::cuda::gemm

#ifdef __CUDACC_RTC__

namespace tiercel::cuda::gemm {

constexpr int kSlice = 16;
constexpr int kSide = 16;  // In threads.
constexpr int kShare = kMatMulTile / kSide;

using Panel = Total[kSlice][kMatMulTile + 1];

// Fills panel[k][line] from a matrix of `lines` by `k_size`, with zeros beyond its ends.
template <class T>
void LoadPanel(Panel& panel, const T* matrix, int64_t lines, int64_t line_stride, int64_t k_size,
               int64_t k_stride) {
  for (int i = threadIdx.x; i < kSlice * kMatMulTile; i += kBlockThreads) {
    const int k = k_stride == 1 ? i % kSlice : i / kMatMulTile;
    const int line = k_stride == 1 ? i / kSlice : i % kMatMulTile;
    panel[k][line] = line < lines && k < k_size
                         ? static_cast<Total>(Widen(matrix[line * line_stride + k * k_stride]))
                         : 0;
  }
}

TIERCEL_KERNEL(matmul, MatMulParams) {
  __shared__ Panel a_panel;
  __shared__ Panel b_panel;
  ReleaseLaterKernels();
  int64_t batch = blockIdx.x;
  const int64_t left = Split(batch, (p.columns - 1) / kMatMulTile + 1) * kMatMulTile;
  const int64_t top = Split(batch, (p.rows - 1) / kMatMulTile + 1) * kMatMulTile;
  int64_t offsets[2] = {top * p.a_strides[0], left * p.b_strides[1]};
  Locate(p.batches, batch, offsets);
  const A* a = static_cast<const A*>(at.inputs[0]) + offsets[0];
  const B* b = static_cast<const B*>(at.inputs[1]) + offsets[1];
  const int row = threadIdx.x / kSide;
  const int column = threadIdx.x % kSide;
  AwaitEarlierKernels();

  Total acc[kShare][kShare] = {};
  for (int64_t first = 0; first < p.k_size; first += kSlice) {
    LoadPanel(a_panel, a + first * p.a_strides[1], p.rows - top, p.a_strides[0], p.k_size - first,
              p.a_strides[1]);
    LoadPanel(b_panel, b + first * p.b_strides[0], p.columns - left, p.b_strides[1],
              p.k_size - first, p.b_strides[0]);
    __syncthreads();
#pragma unroll 4
    for (int k = 0; k < kSlice; ++k) {
#pragma unroll
      for (int i = 0; i < kShare * kShare; ++i) {
        acc[i / kShare][i % kShare] +=
            a_panel[k][row + i / kShare * kSide] * b_panel[k][column + i % kShare * kSide];
      }
    }
    __syncthreads();
  }
  Y* y = static_cast<Y*>(at.outputs[0]) + batch * p.rows * p.columns;
#pragma unroll
  for (int i = 0; i < kShare * kShare; ++i) {
    const int64_t m = top + row + i / kShare * kSide;
    const int64_t n = left + column + i % kShare * kSide;
    if (m < p.rows && n < p.columns) y[m * p.columns + n] = Narrow<Y>(acc[i / kShare][i % kShare]);
  }
}

}  // namespace tiercel::cuda::gemm

#endif  // __CUDACC_RTC__
