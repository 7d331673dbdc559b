#include "dnn/cuda/attention/sequence_params.h"
#include "dnn/cuda/attention/weights.cuh"

// Merges the partial results of split keys, in a fixed order. A warp takes one head of one token.
// Needs Output, kGroup and kHeadSize.

namespace tiercel::cuda::attention {

extern "C" __global__ void __launch_bounds__(kBlockThreads)
    sequence_merge(const __grid_constant__ Addresses at, const __grid_constant__ SequenceParams p) {
  constexpr int kColumns = Tiles(kHeadSize, kWarpSize);
  ReleaseLaterKernels();
  AwaitEarlierKernels();
  const long long rows = 1LL * p.tokens * p.key_heads * kGroup;
  const int row = static_cast<int>(blockIdx.x) * (kBlockThreads / kWarpSize) + Warp();
  if (row >= rows) return;
  const auto partial = [&](int split) {
    return static_cast<const float*>(at.workspace) + (split * rows + row) * PartialSize(kHeadSize);
  };
  const float top = Lane() < p.splits ? partial(Lane())[kHeadSize] : -Infinity();
  const float total = Lane() < p.splits ? partial(Lane())[kHeadSize + 1] : 0;
  const float weight = Exp2(top - Origin(MaxOverLanes<kWarpSize>(top)));
  const float normalizer = Normalizer(SumOverLanes<kWarpSize>(weight * total));
  const float share = total == 0 ? 0 : weight * normalizer;
  float sums[kColumns] = {};
#pragma unroll 8
  for (int split = 0; split < p.splits; ++split) {
    const float factor = __shfl_sync(~0u, share, split);
#pragma unroll
    for (int c = 0; c < kColumns; ++c) {
      const int column = c * kWarpSize + Lane();
      sums[c] =
          fmaf(factor, factor != 0 && column < kHeadSize ? partial(split)[column] : 0, sums[c]);
    }
  }
#pragma unroll
  for (int c = 0; c < kColumns; ++c) {
    const int column = c * kWarpSize + Lane();
    if (column >= kHeadSize) continue;
    static_cast<Output*>(at.outputs[0])[1LL * row * kHeadSize + column] = Narrow<Output>(sums[c]);
  }
}

}  // namespace tiercel::cuda::attention
