#include "dnn/cuda/gemm/block_quantized_units.cuh"
#include "dnn/cuda/gemm/picked_params.h"

// ExpertMatMul in float32. A warp makes one element, and its lanes divide K. The grid is pairs by
// columns, so that the pairs of one expert find its columns in the cache.
// Needs Row, Weight, Indices, Output, kHasBlocks, and what block_quantized_units.cuh does.

namespace tiercel::cuda::gemm {

extern "C" __global__ void __launch_bounds__(kBlockThreads)
    experts(const __grid_constant__ Addresses at, const __grid_constant__ ExpertParams p) {
  ReleaseLaterKernels();
  AwaitEarlierKernels();
  const int pair = blockIdx.x;
  const int column = static_cast<int>(blockIdx.y) * (kBlockThreads / kWarpSize) + Warp();
  const long long expert = static_cast<const Indices*>(at.inputs[2])[pair];
  if (expert < 0 || expert >= p.experts) return ReportFault(at, expert, p.experts);
  if (column >= p.columns) return;
  const int any_column = static_cast<int>(expert) * p.columns + column;
  const Row* x = static_cast<const Row*>(at.inputs[0]) + 1LL * (pair / p.pairs_per_row) * p.k_size;
  float sum = 0;
  if constexpr (kHasBlocks) {
    for (int first = Lane() * kUnitCodes; first < p.k_size; first += kWarpSize * kUnitCodes) {
      const Unit unit = Unit::Load(at.inputs[1], p.layout, any_column, first / kUnitCodes);
      float dot = 0;
#pragma unroll
      for (int k = 0; k < kUnitCodes; ++k) {
        if (first + k < p.k_size) dot = fmaf(Widen(x[first + k]), unit[k], dot);
      }
      sum = fmaf(dot, unit.scale, sum);
    }
  } else {
    const Weight* w = static_cast<const Weight*>(at.inputs[1]) + 1LL * any_column * p.k_size;
#pragma unroll 8
    for (int k = Lane(); k < p.k_size; k += kWarpSize) sum = fmaf(Widen(x[k]), Widen(w[k]), sum);
  }
  sum = SumOverLanes<kWarpSize>(sum);
  if (Lane() == 0) {
    static_cast<Output*>(at.outputs[0])[1LL * pair * p.columns + column] = Narrow<Output>(sum);
  }
}

}  // namespace tiercel::cuda::gemm
