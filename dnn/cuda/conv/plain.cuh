#include "dnn/cuda/device/dense_window.cuh"

// Needs A, B, Y and Total. Each thread computes one element.

namespace tiercel::cuda::conv {

TIERCEL_KERNEL(conv, DenseWindowParams) {
  ReleaseLaterKernels();
  AwaitEarlierKernels();
  const auto position = ThreadNumber<int64_t>();
  if (position >= p.count) return;
  int64_t pixel = position;
  const int64_t filter = Split(pixel, p.output_channels);
  const int64_t group_channels = p.input_channels / p.groups;
  const A* x = static_cast<const A*>(at.inputs[0]) +
               filter / (p.output_channels / p.groups) * group_channels;
  const B* w = static_cast<const B*>(at.inputs[1]) + filter * p.taps * group_channels;

  Total sum = 0;
  for (int64_t i = 0; i < p.taps; ++i) {
    const Tap tap = FindTap(p, pixel, i);
    if (!tap.inside && p.pad_value == 0) continue;
    for (int64_t c = 0; c < group_channels; ++c) {
      const Total value = tap.inside
                              ? static_cast<Total>(Widen(x[tap.pixel * p.input_channels + c]))
                              : static_cast<Total>(p.pad_value);
      sum += value * static_cast<Total>(Widen(w[i * group_channels + c]));
    }
  }
  static_cast<Y*>(at.outputs[0])[position] = Narrow<Y>(sum);
}

}  // namespace tiercel::cuda::conv
