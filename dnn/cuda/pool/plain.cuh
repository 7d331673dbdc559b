#include "dnn/cuda/device/dense_window.cuh"

// Needs X, Y and kAverage. Each thread computes one element.

namespace tiercel::cuda::pool {

TIERCEL_KERNEL(pool, DenseWindowParams) {
  ReleaseLaterKernels();
  AwaitEarlierKernels();
  const auto position = ThreadNumber<int64_t>();
  if (position >= p.count) return;
  int64_t pixel = position;
  const X* x = static_cast<const X*>(at.inputs[0]) + Split(pixel, p.input_channels);

  Wide<X> result = kAverage ? 0 : scalar::Lowest<Wide<X>>();
  int64_t count = 0;
  // The terms shrink by a power of two, which is exact, so that their sum cannot overflow.
  const Wide<X> shrink = Wide<X>(0.5) == 0 ? 1 : __int_as_float((63 + __clzll(p.taps)) << 23);
  for (int64_t i = 0; i < p.taps; ++i) {
    const Tap tap = FindTap(p, pixel, i);
    if (tap.inside || (p.count_padding && tap.within_padding)) ++count;
    if (!tap.inside) continue;
    const Wide<X> value = Widen(x[tap.pixel * p.input_channels]);
    result =
        kAverage ? scalar::Add(result, scalar::Mul(value, shrink)) : scalar::Max(result, value);
  }
  if (kAverage) result = scalar::Div(result, scalar::Mul(static_cast<Wide<X>>(count), shrink));
  static_cast<Y*>(at.outputs[0])[position] = Narrow<Y>(result);
}

}  // namespace tiercel::cuda::pool
