// Needs Index, X, Y, Total, kExclusive, Identity() and Combine(). Each lane takes a stretch of the
// row.

#include "dnn/cuda/generated/device/row.cuh"
#include "dnn/cuda/generated/device/team.cuh"

TIERCEL_KERNEL(scan, RowParams) {
  __shared__ Total stretches[kBlockThreads];
  ReleaseLaterKernels();
  const Team team(p.teams);
  const Row row(at, p, team.row);
  const Index share = (row.length + team.lanes - 1) / team.lanes;
  const Index first = share * team.lane;
  const Index end = scalar::Min<Index>(first + share, row.length);
  AwaitEarlierKernels();

  Total total = Identity();
  if (team.lane + 1 < team.lanes) {
    for (Index i = first; i < end; ++i) total = Combine(total, row.Load(i));
  }
  stretches[threadIdx.x] = total;
  __syncthreads();
  total = Identity();
  for (int back = team.lane; back > 0; --back) {
    total = Combine(total, stretches[threadIdx.x - back * team.spacing]);
  }
  for (Index i = first; i < end; ++i) {
    const Total next = Combine(total, row.Load(i));
    row.Store(i, kExclusive ? total : next);
    total = next;
  }
}
