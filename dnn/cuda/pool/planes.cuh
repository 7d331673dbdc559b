#include "dnn/cuda/device/activations.cuh"
#include "dnn/cuda/pool/sliding_window_params.h"

// The pooling operations of sliding_window.cuh, which lists what they need.

namespace tiercel::cuda::pool {

struct MaxPool {
  static float Neutral() { return -Infinity(); }
  void Prefetch(const Addresses&, const WindowParams&, int) {}
  void LoadRow(const Addresses&, const WindowParams&, int, int) {}
  float Add(float sum, float x, int, int) const { return MaxKeepingNan(sum, x); }
  void Complete(const Addresses&, const WindowParams&, const OutputPlace&, float*) const {}
};

template <bool kCountPadding>
struct AveragePool : MaxPool {
  static float Neutral() { return 0; }
  // The terms shrink by a power of two, which is exact, so that their sum cannot overflow.
  static float Shrink() { return __int_as_float((95 + __clz(kTapsY.count * kTapsX.count)) << 23); }
  float Add(float sum, float x, int, int) const { return fmaf(x, Shrink(), sum); }
  static int Counted(Taps taps, const PlaneAxis& extent, int output) {
    const int end = extent.input + (kCountPadding ? extent.pad_end : 0);
    int count = 0;
    for (int tap = 0; tap < taps.count; ++tap) {
      const int position = output * taps.stride + tap * taps.dilation - extent.pad_begin;
      count += (kCountPadding || position >= 0) && position < end;
    }
    return count;
  }
  void Complete(const Addresses&, const WindowParams& p, const OutputPlace& place,
                float* acc) const {
    const float share =
        1.0f / (Counted(kTapsY, p.y, place.y) * Counted(kTapsX, p.x, place.x) * Shrink());
#pragma unroll
    for (int i = 0; i < kPackSize; ++i) acc[i] *= share;
  }
};

}  // namespace tiercel::cuda::pool

#include "dnn/cuda/pool/sliding_window.cuh"
