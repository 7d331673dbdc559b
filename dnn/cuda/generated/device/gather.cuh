// Needs Index, X, Y, Indices and kWidth. Each position of the walk is a pack.

#include "dnn/cuda/generated/device/indexing.cuh"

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
