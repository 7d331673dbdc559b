#include "dnn/cuda/device/activations.cuh"
#include "dnn/cuda/pool/sliding_window_params.h"

// Depthwise convolution as an operation of pool/sliding_window.cuh, which lists what it needs.

namespace tiercel::cuda::conv {

using pool::OutputPlace;
using pool::WindowParams;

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
  void Complete(const Addresses& a, const WindowParams& p, const OutputPlace& place,
                float* acc) const {
    Floats<Residual, kPackSize> residual = {};
    if (kResidualPlace != 0) residual = residual.Load(a.inputs[3], place.offset);
#pragma unroll
    for (int i = 0; i < kPackSize; ++i) {
      acc[i] = ActivateWithResidual<Activation, kResidualPlace>(fmaf(acc[i], p.scale, bias[i]),
                                                                residual[i], p.bounds);
    }
  }

  Floats<Input, kPackSize> weights[kTapsX.count];
  Floats<float, kPackSize> bias;
};

}  // namespace tiercel::cuda::conv

#include "dnn/cuda/pool/sliding_window.cuh"
