#pragma once

#include "dnn/cuda/device/params.h"

// Needs Index, X, Y, Weight, Total and kWidth. Each position of the walk is a pack.

namespace tiercel::cuda::indexing {

// The tensors are the output, the input less its resampled axis, and the starts.
struct ResampleParams {
  int64_t taps;
  int64_t size;  // Of the input's axis.
  int64_t stride;
  Walk<3> walk;
};

}  // namespace tiercel::cuda::indexing

#ifdef __CUDACC_RTC__

namespace tiercel::cuda::indexing {

int64_t Confine(int64_t n, int64_t low, int64_t high) {
  return n < low ? low : n > high ? high : n;
}

TIERCEL_KERNEL(resample, ResampleParams) {
  ReleaseLaterKernels();
  const Index position = ThreadNumber<Index>();
  Index offsets[3] = {};
  Locate(p.walk, position, offsets);
  AwaitEarlierKernels();
  if (position >= p.walk.count) return;

  const int64_t start =
      Confine(static_cast<const int64_t*>(at.inputs[1])[offsets[2]], -p.taps, p.size);
  const Weight* weights = static_cast<const Weight*>(at.inputs[2]) + offsets[2] * p.taps;
  const X* x = static_cast<const X*>(at.inputs[0]) + offsets[1];
  Total sums[kWidth] = {};
#pragma unroll 2
  for (int64_t tap = 0; tap < p.taps; ++tap) {
    const Pack<X, kWidth> found =
        LoadPack<kWidth>(x + Confine(start + tap, 0, p.size - 1) * p.stride);
    const Total weight = Widen(weights[tap]);
#pragma unroll
    for (int i = 0; i < kWidth; ++i) sums[i] += static_cast<Total>(Widen(found.items[i])) * weight;
  }
  Pack<Y, kWidth> results;
#pragma unroll
  for (int i = 0; i < kWidth; ++i) results.items[i] = Narrow<Y>(sums[i]);
  StorePack(static_cast<Y*>(at.outputs[0]) + offsets[0], results);
}

}  // namespace tiercel::cuda::indexing

#endif  // __CUDACC_RTC__
