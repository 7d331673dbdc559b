#pragma once

#include "dnn/cuda/device/params.h"

// Needs Index, X, Y, Indices and kWidth. Each position of the walk is a pack.

namespace tiercel::cuda::indexing {

// The tensors are the output, the data less its indexed axes, and the indices.
struct GatherParams {
  Indexing indexing;
  Walk<3> walk;
};

}  // namespace tiercel::cuda::indexing

#ifdef __CUDACC_RTC__

namespace tiercel::cuda::indexing {

TIERCEL_KERNEL(gather, GatherParams) {
  ReleaseLaterKernels();
  const Index position = ThreadNumber<Index>();
  Index offsets[3] = {};
  Locate(p.walk, position, offsets);
  AwaitEarlierKernels();
  if (position >= p.walk.count) return;

  int64_t source = offsets[1];
  Pack<Y, kWidth> results = {};
  if (FollowIndex(at, p.indexing, static_cast<const Indices*>(at.inputs[1]) + offsets[2], source)) {
    const Pack<X, kWidth> found = LoadPack<kWidth>(static_cast<const X*>(at.inputs[0]) + source);
#pragma unroll
    for (int i = 0; i < kWidth; ++i) results.items[i] = Convert<Y>(found.items[i]);
  }
  StorePack(static_cast<Y*>(at.outputs[0]) + offsets[0], results);
}

}  // namespace tiercel::cuda::indexing

#endif  // __CUDACC_RTC__
