#pragma once

#include "dnn/cuda/device/params.h"

// Needs Index, A, B, Y, Total, Program(), and Inputs: the epilogue's operands. A thread group
// computes each element of a GEMM.

namespace tiercel::cuda::gemm {

// The walk is over the output's elements, and the steps of inputs 0 and 1 are along K.
struct TinyGemmParams {
  ThreadGroups thread_groups;
  int k_size;
  MapParams map;
};

}  // namespace tiercel::cuda::gemm

#ifdef __CUDACC_RTC__

#include "dnn/cuda/device/thread_group.cuh"

namespace tiercel::cuda::gemm {

template <class... Each>
void Run(const Addresses& at, const TinyGemmParams& p, InputList<Each...>) {
  const ThreadGroup thread_group(p.thread_groups);
  const bool active = thread_group.row < p.map.walk.count;
  Index offsets[3 + sizeof...(Each)] = {};
  Locate(p.map.walk, static_cast<Index>(thread_group.row), offsets);
  const A* a = static_cast<const A*>(at.inputs[0]) + offsets[1];
  const B* b = static_cast<const B*>(at.inputs[1]) + offsets[2];
  const auto a_step = static_cast<Index>(p.map.steps[1]);
  const auto b_step = static_cast<Index>(p.map.steps[2]);
  const int k_size = active ? p.k_size : 0;
  for (int k = thread_group.lane; k < k_size; k += thread_group.lanes) Prefetch(b + k * b_step);
  (Prefetch(Each::Address(at, offsets)), ...);
  AwaitEarlierKernels();

  Total sum = 0;
  for (int first = thread_group.lane; first < k_size;
       first += kLoadsInFlight * thread_group.lanes) {
    A left[kLoadsInFlight] = {};
    B right[kLoadsInFlight] = {};
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i) {
      if (const int k = first + i * thread_group.lanes; k < k_size) {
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
    sum = thread_group.Fold(sum, [](Total x, Total y) { return x + y; });
    if (!active || thread_group.lane != 0) return;
    static_cast<Y*>(at.outputs[0])[thread_group.row] = Narrow<Y>(Program(sum, Widen(operands)...));
  }(*Each::Address(at, offsets)...);
}

TIERCEL_KERNEL(dots, TinyGemmParams) {
  ReleaseLaterKernels();
  Run(at, p, Inputs());
}

}  // namespace tiercel::cuda::gemm

#endif  // __CUDACC_RTC__
