#pragma once

#include "dnn/core/problem.h"

// What the algorithms that call cuBLASLt and cuDNN share.

namespace tiercel::cuda::gemm {

// Has `prepare_bare` leave the accumulators in the output, and then runs the epilogue on them in
// place. That moves half the bytes of the planner's own split, which holds them in float32.
Prepared PrepareThenMap(Problem& problem, Prepared (*prepare_bare)(Problem&));

// The one float type in which a library multiplies the step's two inputs, or kUndefined.
DType GemmType(const Problem& problem);

// The libraries want a workspace aligned to this, so they are given that much more.
inline constexpr size_t kWorkspaceAlignment = 256;
inline size_t PaddedWorkspace(size_t bytes) { return bytes == 0 ? 0 : bytes + kWorkspaceAlignment; }
inline void* AlignedWorkspace(const RunArgs& args) {
  auto* start = static_cast<std::byte*>(args.workspace);
  return start + -reinterpret_cast<uintptr_t>(start) % kWorkspaceAlignment;
}

}  // namespace tiercel::cuda::gemm
