// Needs Index, X, Y, Total (of 32 or 64 bits), kMean, Identity() and Combine().

#include "dnn/cuda/generated/device/team.cuh"

TIERCEL_KERNEL(reduce, ReduceParams) {
  ReleaseLaterKernels();
  const Team team(p.teams);
  const bool active = team.row < p.rows.count;
  const X* x = static_cast<const X*>(at.inputs[0]) + Locate(p.rows, static_cast<Index>(team.row));
  Total* parts = static_cast<Total*>(at.workspace) + team.row * p.parts;
  AwaitEarlierKernels();

  Total total = Identity();
  if (active && p.stage == ReduceStage::kFromParts) {
    for (int i = team.lane; i < p.parts; i += team.lanes) total = Combine(total, parts[i]);
  } else if (active) {
    const auto count = static_cast<Index>(p.members.count);
#pragma unroll 4
    for (Index i = blockIdx.y * team.lanes + team.lane; i < count; i += p.parts * team.lanes) {
      total = Combine(total, static_cast<Total>(Widen(x[Locate(p.members, i)])));
    }
  }
  total = team.Fold(total, [](Total a, Total b) { return Combine(a, b); });
  if (!active || team.lane != 0) return;
  if (p.stage == ReduceStage::kIntoParts) {
    parts[blockIdx.y] = total;
    return;
  }
  if (kMean) total = scalar::Div(total, static_cast<Total>(p.members.count));
  static_cast<Y*>(at.outputs[0])[team.row] = Narrow<Y>(total);
}
