#pragma once

#include "dnn/cuda/device/params.h"

// Needs Index, X, Y, Real, Scale, Bias, kCenter and kInputs. The rows, the scale and the bias are
// dense.

namespace tiercel::cuda::norm {

struct GenericNormParams {
  RowParams row;
  float epsilon;
};

}  // namespace tiercel::cuda::norm

#ifdef __CUDACC_RTC__

#include "dnn/cuda/device/axis_row.cuh"
#include "dnn/cuda/device/thread_group.cuh"

namespace tiercel::cuda::norm {

TIERCEL_KERNEL(normalize, GenericNormParams) {
  ReleaseLaterKernels();
  const ThreadGroup thread_group(p.row.thread_groups);
  const AxisRow row(at, p.row, thread_group.row);
  AwaitEarlierKernels();

  // Rows of millions would lose digits in a float sum, so runs of them are summed as doubles.
  const auto mean_of = [&](auto term) {
    constexpr int kRun = 8;
    double total = 0;
    for (Index first = thread_group.lane; first < row.length; first += kRun * thread_group.lanes) {
      Real run = 0;
#pragma unroll
      for (int i = 0; i < kRun; ++i) {
        if (first + i * thread_group.lanes < row.length)
          run += term(row.Load(first + i * thread_group.lanes));
      }
      total += run;
    }
    return static_cast<Real>(thread_group.Fold(total, [](double a, double b) { return a + b; }) /
                             p.row.length);
  };
  const Real mean = kCenter ? mean_of([](Real x) { return x; }) : 0;
  const Real factor =
      1 / sqrt(mean_of([&](Real x) { return (x - mean) * (x - mean); }) + p.epsilon);
#pragma unroll 4
  for (Index i = thread_group.lane; i < row.length; i += thread_group.lanes) {
    Real y = (row.Load(i) - mean) * factor;
    if (kInputs > 1) y *= Widen(static_cast<const Scale*>(at.inputs[1])[i]);
    if (kInputs > 2) y += Widen(static_cast<const Bias*>(at.inputs[2])[i]);
    row.Store(i, static_cast<Wide<X>>(y));
  }
}

}  // namespace tiercel::cuda::norm

#endif  // __CUDACC_RTC__
