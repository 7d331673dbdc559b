#include "dnn/cuda/gemm/block_quantized_units.cuh"
#include "dnn/cuda/gemm/picked_params.h"

// BlockGather. A thread takes one unit. Needs Indices, Output, and what block_quantized_units.cuh
// does.

namespace tiercel::cuda::gemm {

extern "C" __global__ void __launch_bounds__(kBlockThreads)
    block_gather(const __grid_constant__ Addresses at,
                 const __grid_constant__ BlockGatherParams p) {
  ReleaseLaterKernels();
  AwaitEarlierKernels();
  const int units = p.layout.blocks * (kBlock / kUnitCodes);
  const long long thread = 1LL * blockIdx.x * kBlockThreads + threadIdx.x;
  if (thread >= 1LL * p.count * units) return;
  const long long index = static_cast<const Indices*>(at.inputs[1])[thread / units];
  const int columns = p.layout.columns;
  if (index < -columns || index >= columns) return ReportFault(at, index, columns);
  const Unit unit =
      Unit::Load(at.inputs[0], p.layout, static_cast<int>(index < 0 ? index + columns : index),
                 static_cast<int>(thread % units));
  Output* y = static_cast<Output*>(at.outputs[0]) + thread * kUnitCodes;
#pragma unroll
  for (int k = 0; k < kUnitCodes; ++k) y[k] = Narrow<Output>(unit[k] * unit.scale);
}

}  // namespace tiercel::cuda::gemm
