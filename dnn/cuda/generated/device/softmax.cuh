// Needs Index, X, Y and kLog.

#include "dnn/cuda/generated/device/row.cuh"
#include "dnn/cuda/generated/device/team.cuh"

TIERCEL_KERNEL(softmax, RowParams) {
  using Real = Wide<X>;
  ReleaseLaterKernels();
  const Team team(p.teams);
  const Row row(at, p, team.row);
  AwaitEarlierKernels();

  // The second and third passes find the row in the cache.
  Real top = scalar::Lowest<Real>();
#pragma unroll 4
  for (Index i = team.lane; i < row.length; i += team.lanes) top = fmax(top, row.Load(i));
  top = team.Fold(top, [](Real a, Real b) { return fmax(a, b); });
  // For a logarithm the maxima are counted apart, since a sum of 1 and a little would round to 1.
  Real total = 0;
  Real maxima = 0;
#pragma unroll 4
  for (Index i = team.lane; i < row.length; i += team.lanes) {
    const Real shifted = row.Load(i) - top;
    if (kLog && shifted == 0) {
      maxima += 1;
    } else {
      total += exp(shifted);
    }
  }
  total = team.Fold(total, [](Real a, Real b) { return a + b; });
  if (kLog) maxima = team.Fold(maxima, [](Real a, Real b) { return a + b; });
  const Real factor = kLog ? log1p(maxima - 1 + total) : 1 / total;
#pragma unroll 4
  for (Index i = team.lane; i < row.length; i += team.lanes) {
    const Real shifted = row.Load(i) - top;
    row.Store(i, kLog ? shifted - factor : exp(shifted) * factor);
  }
}
