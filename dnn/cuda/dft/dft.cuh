#pragma once

#include "dnn/cuda/device/params.h"

// Needs X and Y, which are dense. Each thread evaluates one bin by Horner's rule, in doubles.

namespace tiercel::cuda::dft {

struct DftParams {
  int64_t count;  // Of complex numbers.
  int64_t length;
  bool inverse;
};

}  // namespace tiercel::cuda::dft

#ifdef __CUDACC_RTC__

namespace tiercel::cuda::dft {

TIERCEL_KERNEL(dft, DftParams) {
  ReleaseLaterKernels();
  const auto position = ThreadNumber<int64_t>();
  int64_t signal = position;
  const int64_t bin = Split(signal, p.length);
  // Exact at the half turn, so that a real signal's last bin is real.
  double sine;
  double cosine;
  sincospi((p.inverse ? 2.0 : -2.0) * bin / p.length, &sine, &cosine);
  AwaitEarlierKernels();
  if (position >= p.count) return;

  const X* x = static_cast<const X*>(at.inputs[0]) + 2 * signal * p.length;
  double real = 0;
  double imaginary = 0;
#pragma unroll 4
  for (int64_t i = p.length - 1; i >= 0; --i) {
    const double turned = real * cosine - imaginary * sine;
    imaginary = real * sine + imaginary * cosine + Widen(x[2 * i + 1]);
    real = turned + Widen(x[2 * i]);
  }
  // Adding zero makes a negative zero positive, which keeps the phase on one side of its cut.
  const double divisor = p.inverse ? p.length : 1;
  Y* y = static_cast<Y*>(at.outputs[0]) + 2 * position;
  y[0] = Narrow<Y>(real / divisor + 0.0);
  y[1] = Narrow<Y>(imaginary / divisor + 0.0);
}

}  // namespace tiercel::cuda::dft

#endif  // __CUDACC_RTC__
