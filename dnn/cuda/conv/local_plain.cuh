#include "dnn/cuda/conv/local_epilogue.cuh"

// For any shape: an item is one output element, and indices have 64 bits. Also needs Input,
// which is dense.

namespace tiercel::cuda::conv {

extern "C" __global__ void local_conv_plain(const Addresses a, const LocalParams<long long> p) {
  ReleaseLaterKernels();
  AwaitEarlierKernels();
  const auto* input = static_cast<const Input*>(a.inputs[0]);
  const auto* weights = static_cast<const Input*>(a.inputs[1]);
  const long long filters = p.groups * p.columns;
  const long long step = 1LL * gridDim.x * blockDim.x;
  for (long long i = 1LL * blockIdx.x * blockDim.x + threadIdx.x; i < p.items; i += step) {
    const long long channel = i % filters;
    const long long group = channel / p.columns;
    const long long out_x = i / filters % p.x.output;
    const long long out_y = i / filters / p.x.output % p.y.output;
    const long long image = i / filters / p.x.output / p.y.output;
    const long long tile = out_y / p.y.tile * (p.x.output / p.x.tile) + out_x / p.x.tile;
    float sum = 0;
    for (long long tap = 0; tap < p.y.taps * p.x.taps && p.group_channels > 0; ++tap) {
      const long long y = out_y * p.y.stride + tap / p.x.taps * p.y.dilation - p.y.pad;
      const long long x = out_x * p.x.stride + tap % p.x.taps * p.x.dilation - p.x.pad;
      if (y < 0 || y >= p.y.input || x < 0 || x >= p.x.input) continue;
      const long long pixel =
          (((image * p.y.input + y) * p.x.input + x) * p.groups + group) * p.group_channels;
      const long long row =
          ((tile * p.groups + group) * p.y.taps * p.x.taps + tap) * p.group_channels;
      for (long long c = 0; c < p.group_channels; ++c) {
        sum +=
            Widen(input[pixel + c]) * Widen(weights[(row + c) * p.columns + channel % p.columns]);
      }
    }
    StoreResults<1>(a, p, &sum, i, channel);
  }
}

}  // namespace tiercel::cuda::conv
