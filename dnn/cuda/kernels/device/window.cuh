#include "dnn/cuda/kernels/device/activations.cuh"

// Pooling and depthwise convolution over dense channels-last images. A thread makes kPackSize
// channels of kSpan neighbouring pixels, which share the loads of a row.
// Also needs Input, Output, kThreads, kTapsY, kTapsX and TIERCEL_OPERATION, one of the structs
// below.

namespace tiercel::cuda::kernels {

struct Place {
  int channel;
  int y;
  int x;
  long long offset;  // In the output.
};

struct MaxPool {
  static float Neutral() { return -Infinity(); }
  void Prefetch(const Addresses&, const WindowParams&, int) {}
  void LoadRow(const Addresses&, const WindowParams&, int, int) {}
  float Add(float sum, float x, int, int) const { return MaxKeepingNan(sum, x); }
  void Complete(const Addresses&, const WindowParams&, const Place&, float*) const {}
};

template <bool kCountPadding>
struct AveragePool : MaxPool {
  static float Neutral() { return 0; }
  // The terms shrink by a power of two, which is exact, so that their sum cannot overflow.
  static float Shrink() { return __int_as_float((95 + __clz(kTapsY.count * kTapsX.count)) << 23); }
  float Add(float sum, float x, int, int) const { return fmaf(x, Shrink(), sum); }
  static int Counted(Taps taps, const Extent& extent, int output) {
    const int end = extent.input + (kCountPadding ? extent.pad_end : 0);
    int count = 0;
    for (int tap = 0; tap < taps.count; ++tap) {
      const int position = output * taps.stride + tap * taps.dilation - extent.pad_begin;
      count += (kCountPadding || position >= 0) && position < end;
    }
    return count;
  }
  void Complete(const Addresses&, const WindowParams& p, const Place& place, float* sums) const {
    const float share =
        1.0f / (Counted(kTapsY, p.y, place.y) * Counted(kTapsX, p.x, place.x) * Shrink());
#pragma unroll
    for (int i = 0; i < kPackSize; ++i) sums[i] *= share;
  }
};

template <class Activation, int kResidualPlace, class Residual>
struct Depthwise {
  static float Neutral() { return 0; }
  // Brings the weights closer while the previous kernel still runs.
  void Prefetch(const Addresses& a, const WindowParams& p, int channel) {
    for (int tap = threadIdx.x / (p.channels / kPackSize); tap < kTapsY.count * kTapsX.count;
         tap += Larger(kThreads / (p.channels / kPackSize), 1)) {
      asm volatile("prefetch.global.L1 [%0];" ::"l"(static_cast<const Input*>(a.inputs[1]) +
                                                    1LL * tap * p.channels + channel));
    }
  }
  void LoadRow(const Addresses& a, const WindowParams& p, int channel, int row) {
#pragma unroll
    for (int i = 0; i < kTapsX.count; ++i) {
      weights[i] =
          weights[i].Load(a.inputs[1], 1LL * (row * kTapsX.count + i) * p.channels + channel);
    }
    if (row == 0) bias = a.inputs[2] != nullptr ? bias.Load(a.inputs[2], channel) : bias.Filled(0);
  }
  float Add(float sum, float x, int tap, int i) const { return fmaf(x, weights[tap][i], sum); }
  void Complete(const Addresses& a, const WindowParams& p, const Place& place, float* sums) const {
    Floats<Residual, kPackSize> residual = {};
    if (kResidualPlace != 0) residual = residual.Load(a.inputs[3], place.offset);
#pragma unroll
    for (int i = 0; i < kPackSize; ++i) {
      sums[i] = Finish<Activation, kResidualPlace>(fmaf(sums[i], p.scale, bias[i]), residual[i],
                                                   p.bounds);
    }
  }

  Floats<Input, kPackSize> weights[kTapsX.count];
  Floats<float, kPackSize> bias;
};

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
  Place place;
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

  float sums[kSpan][kPackSize];
#pragma unroll
  for (int i = 0; i < kSpan * kPackSize; ++i)
    sums[i / kPackSize][i % kPackSize] = operation.Neutral();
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
      float* sum = sums[i / kTapsX.count];
      const auto& pixel = x[i / kTapsX.count * kTapsX.stride + tap * kTapsX.dilation];
#pragma unroll
      for (int j = 0; j < kPackSize; ++j) sum[j] = operation.Add(sum[j], pixel[j], tap, j);
    }
  }
#pragma unroll
  for (int i = 0; i < kSpan; ++i, ++place.x, place.offset += p.channels) {
    if (place.x >= p.x.output) break;
    operation.Complete(a, p, place, sums[i]);
    Floats<Output, kPackSize>::Of(sums[i]).Store(a.output, place.offset);
  }
}

}  // namespace tiercel::cuda::kernels
