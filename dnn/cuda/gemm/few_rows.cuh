#include "dnn/cuda/device/sm80_mma.cuh"
#include "dnn/cuda/gemm/few_rows_step.cuh"

// A GEMM of at most 8 rows with constant weights, packed as dnn/cuda/gemm/sm90_packing.h describes.
// A block makes 16 columns, and its warps divide K. They load their weights into registers
// while the previous kernel still runs, so that only a read of the rows is left for afterwards.
// Needs Element, and what few_rows_step.cuh does.

namespace tiercel::cuda::gemm {

// Of 64 steps of K. A GEMM does not mind the order of its terms, so a lane takes whole runs of 8:
// number lane % 4 and the one 4 further, of two columns or of one row.
struct HeldBlock {
  uint4 runs[2][2];  // [half of the block][column / 8]
};

extern "C" __global__ void __launch_bounds__(kThreads)
    few_rows(const __grid_constant__ Addresses a, const __grid_constant__ FewRowsParams p) {
  constexpr int kBlocks = Tiles(kSizeK, 64);
  __shared__ float parts[kWarps][kFewRows][kBlockColumns];
  ReleaseLaterKernels();
  const int lane = Lane();
  const int warp = Warp();
  const uint4* weights =
      static_cast<const uint4*>(a.inputs[1]) + (16LL * blockIdx.x + lane / 4) * 8;
  HeldBlock held[kHeldBlocks];
  const auto fetch = [&](int first) {
#pragma unroll
    for (int i = 0; i < 4 * kHeldBlocks; ++i) {
      const int block = first + i / 4 * kWarps;
      const int run = (i / 2 % 2 * 4 + lane % 4) ^ lane / 4;
      uint4& target = held[i / 4].runs[i / 2 % 2][i % 2];
      target = {};
      if (block < kBlocks) target = __ldcg(weights + block * p.block_runs + i % 2 * 64 + run);
    }
  };
  fetch(warp);

  // Each of the first threads finishes one element.
  const int row = threadIdx.x / 16;
  const int packed = 16 * blockIdx.x + threadIdx.x % 16;
  const int column = (packed & ~0b11110) | (packed & 0b110) << 2 | (packed & 0b11000) >> 2;
  ElementEpilogue epilogue(a, p, row < p.rows, row, column);
  const RowMaker maker(a, p);
  epilogue.Await();

  const auto* x = static_cast<const Element*>(a.inputs[0]) + lane / 4 * p.row_strides[0];
  if constexpr (kRowSource != kPlainRows) {
    for (int made = 0; made < p.rows; ++made) {
      maker.Make(made, [&](int at, const float* values) {
        Floats<Element, kPack>::Of(values).Store(Shared<Element>(),
                                                 made * StagedPitch(kSizeK) + at);
      });
    }
    __syncthreads();
    x = Shared<Element>() + lane / 4 * StagedPitch(kSizeK);
  }
  float acc[2][4] = {};
  for (int first = warp; first < kBlocks;) {
    uint4 runs[2 * kHeldBlocks] = {};
#pragma unroll
    for (int i = 0; i < 2 * kHeldBlocks; ++i) {
      const int k = 64 * (first + i / 2 * kWarps) + i % 2 * 32 + lane % 4 * 8;
      if (lane / 4 < p.rows && k < kSizeK) runs[i] = *reinterpret_cast<const uint4*>(x + k);
    }
#pragma unroll
    for (int i = 0; i < 2 * kHeldBlocks; ++i) {
      const uint4(&w)[2] = held[i / 2].runs[i % 2];
      Multiply16<Element>(acc[0], {w[0].x, w[1].x, w[0].y, w[1].y}, runs[i].x, runs[i].y);
      Multiply16<Element>(acc[1], {w[0].z, w[1].z, w[0].w, w[1].w}, runs[i].z, runs[i].w);
    }
    if (kBlocks <= kHeldBlocks * kWarps) break;
    first += kHeldBlocks * kWarps;
    if (first < kBlocks) fetch(first);
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    parts[warp][lane % 4 * 2 + i % 2][i / 2 * 8 + lane / 4] = acc[0][i] + acc[1][i];
  }
  __syncthreads();
  if (!epilogue.is_active) return;
  float sum = 0;
#pragma unroll
  for (int i = 0; i < kWarps; ++i) sum += parts[i][row][threadIdx.x % 16];
  epilogue.Store(sum, p);
}

}  // namespace tiercel::cuda::gemm
