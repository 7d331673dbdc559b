#include "dnn/cuda/device/axis_row.cuh"
#include "dnn/cuda/device/thread_group.cuh"

// Needs Index, X, Y and kLog.

namespace tiercel::cuda::norm {

TIERCEL_KERNEL(softmax, RowParams) {
  using Real = Wide<X>;
  ReleaseLaterKernels();
  const ThreadGroup thread_group(p.thread_groups);
  const AxisRow row(at, p, thread_group.row);
  AwaitEarlierKernels();

  // The second and third passes find the row in the cache.
  Real top = scalar::Lowest<Real>();
#pragma unroll 4
  for (Index i = thread_group.lane; i < row.length; i += thread_group.lanes)
    top = fmax(top, row.Load(i));
  top = thread_group.Fold(top, [](Real a, Real b) { return fmax(a, b); });
  // For a logarithm the maxima are counted apart, since a sum of 1 and a little would round to 1.
  Real total = 0;
  Real maxima = 0;
#pragma unroll 4
  for (Index i = thread_group.lane; i < row.length; i += thread_group.lanes) {
    const Real shifted = row.Load(i) - top;
    if (kLog && shifted == 0) {
      maxima += 1;
    } else {
      total += exp(shifted);
    }
  }
  total = thread_group.Fold(total, [](Real a, Real b) { return a + b; });
  if (kLog) maxima = thread_group.Fold(maxima, [](Real a, Real b) { return a + b; });
  const Real factor = kLog ? log1p(maxima - 1 + total) : 1 / total;
#pragma unroll 4
  for (Index i = thread_group.lane; i < row.length; i += thread_group.lanes) {
    const Real shifted = row.Load(i) - top;
    row.Store(i, kLog ? shifted - factor : exp(shifted) * factor);
  }
}

}  // namespace tiercel::cuda::norm
