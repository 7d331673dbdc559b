#pragma once

#include "dnn/cuda/device/basics.h"

// A thread's place in its block, and the two instructions of programmatic dependent launch (PDL).

namespace tiercel::cuda {

__device__ __forceinline__ int Lane() { return threadIdx.x % kWarpSize; }

// The shuffle tells the compiler that the value is the same in all lanes.
__device__ __forceinline__ int Warp() { return __shfl_sync(~0u, threadIdx.x / kWarpSize, 0); }

// Lets the next kernel in the stream begin what it can do ahead of its own wait.
__device__ __forceinline__ void ReleaseLaterKernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Every block calls this before it writes global memory or reads any but constants.
__device__ __forceinline__ void AwaitEarlierKernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

}  // namespace tiercel::cuda
