// Needs Index, A, B, Y, Total, Program(), and Inputs: the epilogue's operands. A team computes each
// element of a product.

#include "dnn/cuda/generated/device/team.cuh"

template <class... Each>
void Run(const Addresses& at, const DotParams& p, InputList<Each...>) {
  const Team team(p.teams);
  const bool active = team.row < p.map.walk.count;
  Index offsets[3 + sizeof...(Each)] = {};
  Locate(p.map.walk, static_cast<Index>(team.row), offsets);
  const A* a = static_cast<const A*>(at.inputs[0]) + offsets[1];
  const B* b = static_cast<const B*>(at.inputs[1]) + offsets[2];
  const auto a_step = static_cast<Index>(p.map.steps[1]);
  const auto b_step = static_cast<Index>(p.map.steps[2]);
  const int depth = active ? p.depth : 0;
  for (int k = team.lane; k < depth; k += team.lanes) Prefetch(b + k * b_step);
  (Prefetch(Each::Address(at, offsets)), ...);
  AwaitEarlierKernels();

  Total sum = 0;
  for (int first = team.lane; first < depth; first += kLoadsInFlight * team.lanes) {
    A left[kLoadsInFlight] = {};
    B right[kLoadsInFlight] = {};
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i) {
      if (const int k = first + i * team.lanes; k < depth) {
        left[i] = a[k * a_step];
        right[i] = b[k * b_step];
      }
    }
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i) {
      sum += static_cast<Total>(Widen(left[i])) * static_cast<Total>(Widen(right[i]));
    }
  }
  // The operands are on their way while the lanes add up.
  [&](auto... operands) {
    sum = team.Fold(sum, [](Total x, Total y) { return x + y; });
    if (!active || team.lane != 0) return;
    static_cast<Y*>(at.outputs[0])[team.row] = Narrow<Y>(Program(sum, Widen(operands)...));
  }(*Each::Address(at, offsets)...);
}

TIERCEL_KERNEL(dots, DotParams) {
  ReleaseLaterKernels();
  Run(at, p, Inputs());
}
