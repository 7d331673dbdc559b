#include "dnn/cuda/device/activations.cuh"
#include "dnn/cuda/pool/sliding_window_params.h"

// Pooling and depthwise convolution over dense channels-last images. A thread makes kPackSize
// channels of kSpan neighbouring pixels, which share the loads of a row.
// Also needs Input, Output, kThreads, kTapsY, kTapsX and TIERCEL_OPERATION, a struct such as those
// of planes.cuh.

namespace tiercel::cuda::pool {

extern "C" __global__ void __launch_bounds__(kThreads)
    slide_window(const Addresses a, const WindowParams p) {
  ReleaseLaterKernels();
  unsigned index = blockIdx.x * kThreads + threadIdx.x;
  const bool active = index < p.threads;
  const auto take = [&](unsigned size) -> int {
    const unsigned part = index % size;
    index /= size;
    return part;
  };
  OutputPlace place;
  place.channel = take(p.channels / kPackSize) * kPackSize;
  place.x = take(Tiles(p.x.output, kSpan)) * kSpan;
  place.y = take(p.y.output);
  const long long image = index;
  place.offset =
      ((image * p.y.output + place.y) * p.x.output + place.x) * p.channels + place.channel;
  TIERCEL_OPERATION operation;
  operation.Prefetch(a, p, place.channel);
  AwaitEarlierKernels();
  if (!active) return;

  float acc[kSpan][kPackSize];
#pragma unroll
  for (int i = 0; i < kSpan * kPackSize; ++i)
    acc[i / kPackSize][i % kPackSize] = operation.Neutral();
  const int left = place.x * kTapsX.stride - p.x.pad_begin;
  constexpr int kRowsAtOnce = kTapsY.count <= 3 ? kTapsY.count : 1;
#pragma unroll kRowsAtOnce
  for (int row = 0; row < kTapsY.count; ++row) {
    const int y = place.y * kTapsY.stride + row * kTapsY.dilation - p.y.pad_begin;
    const long long start =
        ((image * p.y.input + y) * p.x.input + left) * p.channels + place.channel;
    operation.LoadRow(a, p, place.channel, row);
    constexpr int kReach = kTapsX.Reach(kSpan);
    Floats<Input, kPackSize> x[kReach];  // Loads that nothing uses are dropped.
#pragma unroll
    for (int i = 0; i < kReach; ++i) {
      x[i] = x[i].Filled(operation.Neutral());
      if (unsigned(y) < p.y.input && unsigned(left + i) < p.x.input) {
        x[i] = x[i].Load(a.inputs[0], start + 1LL * i * p.channels);
      }
    }
#pragma unroll
    for (int i = 0; i < kSpan * kTapsX.count; ++i) {
      const int tap = i % kTapsX.count;
      float* sum = acc[i / kTapsX.count];
      const auto& pixel = x[i / kTapsX.count * kTapsX.stride + tap * kTapsX.dilation];
#pragma unroll
      for (int j = 0; j < kPackSize; ++j) sum[j] = operation.Add(sum[j], pixel[j], tap, j);
    }
  }
#pragma unroll
  for (int i = 0; i < kSpan; ++i, ++place.x, place.offset += p.channels) {
    if (place.x >= p.x.output) break;
    operation.Complete(a, p, place, acc[i]);
    Floats<Output, kPackSize>::Of(acc[i]).Store(a.outputs[0], place.offset);
  }
}

}  // namespace tiercel::cuda::pool
