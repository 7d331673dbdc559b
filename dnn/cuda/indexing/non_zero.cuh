#pragma once

#include "dnn/cuda/device/params.h"

// Needs X, which is dense. One block does it all, so that the order needs no second launch.

namespace tiercel::cuda::indexing {

struct NonZeroParams {
  int64_t count;
  int rank;
  int64_t sizes[kMaxAxes];
};

}  // namespace tiercel::cuda::indexing

#ifdef __CUDACC_RTC__

namespace tiercel::cuda::indexing {

TIERCEL_KERNEL(non_zero, NonZeroParams) {
  constexpr int kWarps = kBlockThreads / 32;
  __shared__ int warp_counts[kWarps];
  ReleaseLaterKernels();
  AwaitEarlierKernels();
  const X* x = static_cast<const X*>(at.inputs[0]);
  auto* coordinates = static_cast<int64_t*>(at.outputs[0]);
  const int warp = threadIdx.x / 32;
  const int lane = threadIdx.x % 32;

  int64_t total = 0;
  for (int64_t first = 0; first < p.count; first += kBlockThreads) {
    int64_t position = first + threadIdx.x;
    const bool found = position < p.count && Widen(x[position]) != 0;
    const unsigned votes = __ballot_sync(~0u, found);
    if (lane == 0) warp_counts[warp] = __popc(votes);
    __syncthreads();
    int64_t place = total + __popc(votes & ((1u << lane) - 1));
    for (int i = 0; i < kWarps; ++i) {
      if (i < warp) place += warp_counts[i];
      total += warp_counts[i];
    }
    __syncthreads();
    for (int axis = p.rank - 1; found && axis >= 0; --axis) {
      coordinates[axis * p.count + place] = Split(position, p.sizes[axis]);
    }
  }
  for (int axis = 0; axis < p.rank; ++axis) {
    for (int64_t i = total + threadIdx.x; i < p.count; i += kBlockThreads) {
      coordinates[axis * p.count + i] = 0;
    }
  }
  if (threadIdx.x == 0) *static_cast<int64_t*>(at.outputs[1]) = total;
}

}  // namespace tiercel::cuda::indexing

#endif  // __CUDACC_RTC__
