#pragma once

#include "dnn/cuda/device/params.h"

// Needs Index, X and Indices. The data and the updates are dense. The workspace holds, for each
// slice of the output, the number of the last update to it, or -1.

namespace tiercel::cuda::indexing {

// Of the updates to one slice the last wins, which takes a launch for each of these.
enum class ScatterStage : uint8_t { kClear, kClaim, kWrite };

// The walk is over the updates' slices, in the data less its indexed axes, and in the indices.
struct ScatterParams {
  ScatterStage stage;
  int64_t count;  // Of the output's elements.
  Extent slice;
  Indexing indexing;
  Walk<2> walk;
};

}  // namespace tiercel::cuda::indexing

#ifdef __CUDACC_RTC__

namespace tiercel::cuda::indexing {

TIERCEL_KERNEL(scatter, ScatterParams) {
  ReleaseLaterKernels();
  AwaitEarlierKernels();
  const Index position = ThreadNumber<Index>();
  auto* winners = static_cast<int64_t*>(at.workspace);
  if (p.stage == ScatterStage::kClear) {
    if (position * p.slice.size < p.count) winners[position] = -1;
  } else if (p.stage == ScatterStage::kClaim) {
    if (position >= p.walk.count) return;
    Index offsets[2] = {};
    Locate(p.walk, position, offsets);
    int64_t target = offsets[0];
    if (FollowIndex(at, p.indexing, static_cast<const Indices*>(at.inputs[1]) + offsets[1],
                    target)) {
      atomicMax(&winners[target / p.slice.size], int64_t{position});
    }
  } else if (position < p.count) {
    Index slice = position;
    const Index within = Split(slice, p.slice);
    const int64_t winner = winners[slice];
    static_cast<X*>(at.outputs[0])[position] =
        winner < 0 ? static_cast<const X*>(at.inputs[0])[position]
                   : static_cast<const X*>(at.inputs[2])[winner * p.slice.size + within];
  }
}

}  // namespace tiercel::cuda::indexing

#endif  // __CUDACC_RTC__
