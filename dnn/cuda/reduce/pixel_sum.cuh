#pragma once

#include "dnn/cuda/device/params.h"

// The scaled sum over the pixels of channels-last images. A block takes `lanes` packs of channels.
// Its threads, and the blocks of its cluster, divide the pixels. Needs Input and Output.

namespace tiercel::cuda::reduce {

inline constexpr int kPixelSumThreads = 256;
inline constexpr int kPixelSumMaxCluster = 8;

// Input: x.
struct PixelSumParams {
  Divisor lanes;
  int pixels;
  int channels;
  float scale;
};

}  // namespace tiercel::cuda::reduce

#ifdef __CUDACC_RTC__

#include "dnn/cuda/device/cluster.cuh"

namespace tiercel::cuda::reduce {

constexpr int kPackSize = 16 / sizeof(Input);

inline void Add(Floats<float, 4>& total, const Floats<float, 4>& term) {
#pragma unroll
  for (int i = 0; i < 4; ++i) total.storage.items[i] += term[i];
}

extern "C" __global__ void __launch_bounds__(kPixelSumThreads)
    pixel_sum(const Addresses a, const PixelSumParams p) {
  ReleaseLaterKernels();
  const int lanes = p.lanes.value;
  const int slices = p.lanes.Quotient(kPixelSumThreads);
  const int slice = p.lanes.Quotient(threadIdx.x);
  const int first_channel = blockIdx.y * lanes * kPackSize;
  const int channel = first_channel + (threadIdx.x - slice * lanes) * kPackSize;
  const int pixels = slice < slices && channel < p.channels ? p.pixels : 0;
  const int step = gridDim.x * slices;
  const Input* x =
      static_cast<const Input*>(a.inputs[0]) + 1LL * blockIdx.z * p.pixels * p.channels + channel;
  const int finished = first_channel + 4 * threadIdx.x;
  Output* y = static_cast<Output*>(a.outputs[0]) + 1LL * blockIdx.z * p.channels + finished;

  AwaitEarlierKernelsWith(x, y);
  // The scale's power of two comes first, which is exact, so that a mean's sum cannot overflow.
  const float shrink = __int_as_float(__float_as_int(p.scale) & 0x7f800000);
  float sums[kPackSize] = {};
  for (int first = blockIdx.x * slices + slice; first < pixels; first += kLoadsInFlight * step) {
    Floats<Input, kPackSize> packs[kLoadsInFlight] = {};
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i) {
      const int pixel = first + i * step;
      if (pixel < pixels) packs[i] = packs[i].Load(x, 1LL * pixel * p.channels);
    }
#pragma unroll
    for (int i = 0; i < kLoadsInFlight * kPackSize; ++i) {
      sums[i % kPackSize] = fmaf(packs[i / kPackSize][i % kPackSize], shrink, sums[i % kPackSize]);
    }
  }
  Shared<Floats<float, kPackSize>>()[threadIdx.x] = Floats<float, kPackSize>::Of(sums);
  __syncthreads();

  // The first threads take four channels each.
  const int quads = lanes * kPackSize / 4;
  const bool finishes = threadIdx.x < quads && finished < p.channels;
  Floats<float, 4>* own = Shared<Floats<float, 4>>() + threadIdx.x;
  Floats<float, 4> total = {};
#pragma unroll 8
  for (int i = 0; i < (finishes ? slices : 0); ++i) Add(total, own[i * quads]);
#if __CUDA_ARCH__ >= 900
  if (gridDim.x > 1) {
    if (finishes) *own = total;
    SyncCluster();
#pragma unroll
    for (int rank = 1; rank < kPixelSumMaxCluster; ++rank) {
      if (finishes && blockIdx.x == 0 && rank < gridDim.x) {
        Add(total, LoadFromBlock(16 * threadIdx.x, rank));
      }
    }
    SyncCluster();
  }
#endif
  for (float& sum : total.storage.items) sum *= p.scale / shrink;
  StoreIf(finishes && blockIdx.x == 0, y, Floats<Output, 4>::Of(total.storage.items));
}

}  // namespace tiercel::cuda::reduce

#endif  // __CUDACC_RTC__
