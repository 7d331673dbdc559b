// Needs X, Y and kAverage. Each thread computes one element.

#include "dnn/cuda/generated/device/window.cuh"

TIERCEL_KERNEL(pool, WindowParams) {
  ReleaseLaterKernels();
  AwaitEarlierKernels();
  const auto position = ThreadNumber<int64_t>();
  if (position >= p.count) return;
  int64_t pixel = position;
  const X* x = static_cast<const X*>(at.inputs[0]) + Split(pixel, p.input_channels);

  Wide<X> result = kAverage ? 0 : scalar::Lowest<Wide<X>>();
  int64_t count = 0;
  for (int64_t i = 0; i < p.taps; ++i) {
    const Tap tap = FindTap(p, pixel, i);
    if (tap.inside || (p.count_padding && tap.within_padding)) ++count;
    if (!tap.inside) continue;
    const Wide<X> value = Widen(x[tap.pixel * p.input_channels]);
    result = kAverage ? scalar::Add(result, value) : scalar::Max(result, value);
  }
  if (kAverage) result = scalar::Div(result, static_cast<Wide<X>>(count));
  static_cast<Y*>(at.outputs[0])[position] = Narrow<Y>(result);
}
