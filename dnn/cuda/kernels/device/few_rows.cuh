#include "dnn/cuda/kernels/device/activations.cuh"
#include "dnn/cuda/kernels/device/mma.cuh"

// A product of at most 8 rows with constant weights, packed as dnn/cuda/hopper/packing.h describes.
// A block makes 16 columns, and its warps divide the depth. They load their weights into registers
// while the previous kernel still runs, so that only a read of the rows is left for afterwards.
// Needs Element, Residual, Output, Activation and kResidualPlace.

namespace tiercel::cuda::kernels {

// Of 64 depths. A product does not mind the order of its terms, so a lane takes whole runs of 8:
// number lane % 4 and the one 4 further, of two columns or of one row.
struct WeightBlock {
  uint4 runs[2][2];  // [half of the depth][column / 8]
};

extern "C" __global__ void __launch_bounds__(kFewRowsMaxWarps* kWarpSize)
    few_rows(const Addresses a, const FewRowsParams p) {
  __shared__ float parts[kFewRowsMaxWarps][kFewRows][16];
  ReleaseLaterKernels();
  const int lane = Lane();
  const int warp = Warp();
  const int warps = blockDim.x / kWarpSize;
  const int blocks = Tiles(p.depth, 64);
  const uint4* weights =
      static_cast<const uint4*>(a.inputs[1]) + (16LL * blockIdx.x + lane / 4) * 8;
  WeightBlock held[kFewRowsHeldBlocks];
  const auto fetch = [&](int first) {
#pragma unroll
    for (int i = 0; i < 4 * kFewRowsHeldBlocks; ++i) {
      const int block = first + i / 4 * warps;
      const int run = (i / 2 % 2 * 4 + lane % 4) ^ lane / 4;
      uint4& target = held[i / 4].runs[i / 2 % 2][i % 2];
      target = {};
      if (block < blocks) target = __ldcg(weights + block * p.block_runs + i % 2 * 64 + run);
    }
  };
  fetch(warp);

  // Each of the first threads finishes one element.
  const int row = threadIdx.x / 16;
  const int packed = 16 * blockIdx.x + threadIdx.x % 16;
  const int column = (packed & ~0b11110) | (packed & 0b110) << 2 | (packed & 0b11000) >> 2;
  const bool finishes = row < p.rows && column < p.columns;
  const auto* biases = static_cast<const float*>(a.inputs[2]);
  const float bias = finishes && biases != nullptr ? biases[column] : 0;
  const auto* x = static_cast<const Element*>(a.inputs[0]) + lane / 4 * p.row_stride + lane % 4 * 8;
  const auto* residuals =
      static_cast<const Residual*>(a.inputs[3]) + row * p.residual_stride + column;
  auto* y = static_cast<Output*>(a.output) + 1LL * row * p.columns + column;

  AwaitEarlierKernelsWith(x, residuals, y);
  Residual residual = {};
  if (kResidualPlace != 0 && finishes) residual = *residuals;
  float sums[2][4] = {};
  for (int first = warp; first < blocks;) {
    uint4 runs[2 * kFewRowsHeldBlocks] = {};
#pragma unroll
    for (int i = 0; i < 2 * kFewRowsHeldBlocks; ++i) {
      const int depth = 64 * (first + i / 2 * warps) + i % 2 * 32;
      if (lane / 4 < p.rows && depth + lane % 4 * 8 < p.depth) {
        runs[i] = *reinterpret_cast<const uint4*>(x + depth);
      }
    }
#pragma unroll
    for (int i = 0; i < 2 * kFewRowsHeldBlocks; ++i) {
      const uint4(&w)[2] = held[i / 2].runs[i % 2];
      Multiply16<Element>(sums[0], {w[0].x, w[1].x, w[0].y, w[1].y}, runs[i].x, runs[i].y);
      Multiply16<Element>(sums[1], {w[0].z, w[1].z, w[0].w, w[1].w}, runs[i].z, runs[i].w);
    }
    first += kFewRowsHeldBlocks * warps;
    if (first < blocks) fetch(first);
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    parts[warp][lane % 4 * 2 + i % 2][i / 2 * 8 + lane / 4] = sums[0][i] + sums[1][i];
  }
  __syncthreads();
  if (!finishes) return;
  float sum = 0;
#pragma unroll
  for (int i = 0; i < kFewRowsMaxWarps; ++i) sum += i < warps ? parts[i][row][threadIdx.x % 16] : 0;
  *y = Narrow<Output>(
      Finish<Activation, kResidualPlace>(fmaf(sum, p.scale, bias), Widen(residual), p.bounds));
}

}  // namespace tiercel::cuda::kernels
