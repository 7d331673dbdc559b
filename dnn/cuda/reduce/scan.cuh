#include "dnn/cuda/device/axis_row.cuh"
#include "dnn/cuda/device/thread_group.cuh"

// Needs Index, X, Y, Total, kExclusive, FoldIdentity() and Combine(). Each lane takes a stretch of
// the row.

namespace tiercel::cuda::reduce {

TIERCEL_KERNEL(scan, RowParams) {
  __shared__ Total stretches[kBlockThreads];
  ReleaseLaterKernels();
  const ThreadGroup thread_group(p.thread_groups);
  const AxisRow row(at, p, thread_group.row);
  const Index share = (row.length + thread_group.lanes - 1) / thread_group.lanes;
  const Index first = share * thread_group.lane;
  const Index end = scalar::Min<Index>(first + share, row.length);
  AwaitEarlierKernels();

  Total total = FoldIdentity();
  if (thread_group.lane + 1 < thread_group.lanes) {
    for (Index i = first; i < end; ++i) total = Combine(total, row.Load(i));
  }
  stretches[threadIdx.x] = total;
  __syncthreads();
  total = FoldIdentity();
  for (int back = thread_group.lane; back > 0; --back) {
    total = Combine(total, stretches[threadIdx.x - back * thread_group.spacing]);
  }
  for (Index i = first; i < end; ++i) {
    const Total next = Combine(total, row.Load(i));
    row.Store(i, kExclusive ? total : next);
    total = next;
  }
}

}  // namespace tiercel::cuda::reduce
