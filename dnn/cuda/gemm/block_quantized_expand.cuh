#include "dnn/cuda/gemm/block_quantized_units.cuh"

// Writes block-quantized weights as a dense [K, columns] matrix. A thread takes one unit.
// Needs Element, and what block_quantized_units.cuh does.

namespace tiercel::cuda::gemm {

extern "C" __global__ void __launch_bounds__(kExpandThreads)
    expand_blocks(const void* weights, Element* matrix, const PackedBlocks layout,
                  const int k_size) {
  ReleaseLaterKernels();
  const int column = blockIdx.x * kExpandThreads + threadIdx.x;
  const Unit unit = Unit::Load(weights, layout, min(column, layout.columns - 1), blockIdx.y);
  AwaitEarlierKernels();
#pragma unroll
  for (int k = 0; k < kUnitCodes; ++k) {
    const long long row = blockIdx.y * kUnitCodes + k;
    if (row < k_size && column < layout.columns) {
      matrix[row * layout.columns + column] = Narrow<Element>(unit[k] * unit.scale);
    }
  }
}

}  // namespace tiercel::cuda::gemm
