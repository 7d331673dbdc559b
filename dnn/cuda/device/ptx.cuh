#pragma once

#include <cstdint>

#include "dnn/cuda/device/basics.h"

// The instructions that kernels use on every GPU, for nvcc and NVRTC alike.

namespace tiercel::cuda {

// ---- A thread's place in its block ----

__device__ __forceinline__ int Lane() { return threadIdx.x % kWarpSize; }

// The shuffle tells the compiler that the value is the same in all lanes.
__device__ __forceinline__ int Warp() { return __shfl_sync(~0u, threadIdx.x / kWarpSize, 0); }

// ---- Programmatic dependent launch (PDL) ----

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

// ---- Memory ----

// The block's dynamic shared memory, from a byte offset on.
template <class T>
__device__ __forceinline__ T* Shared(int offset = 0) {
  extern __shared__ __align__(1024) char dynamic_shared[];
  return reinterpret_cast<T*>(dynamic_shared + offset);
}

// The same as the 32-bit addresses that PTX takes.
__device__ __forceinline__ uint32_t SharedBase() {
  return static_cast<uint32_t>(__cvta_generic_to_shared(Shared<char>()));
}
__device__ __forceinline__ uint32_t SharedAddress(int offset) { return SharedBase() + offset; }

// Four matrices of 8 x 8 from shared memory. Lane l names row l % 8 of matrix l / 8.
__device__ __forceinline__ uint4 LoadMatricesAt(uint32_t address) {
  uint4 m;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(m.x), "=r"(m.y), "=r"(m.z), "=r"(m.w)
               : "r"(address)
               : "memory");
  return m;
}

// A store with no branch around it, so that the work for several can overlap.
template <class Value>
__device__ __forceinline__ void StoreIf(bool condition, void* target, const Value& value) {
  static_assert(sizeof(Value) == 8 || sizeof(Value) == 16);
  const auto* words = reinterpret_cast<const unsigned*>(&value);
  if constexpr (sizeof(Value) == 8) {
    asm volatile(
        "{ .reg .pred p; setp.ne.u32 p, %1, 0; @p st.global.v2.u32 [%0], {%2, %3}; }" ::"l"(target),
        "r"(unsigned{condition}), "r"(words[0]), "r"(words[1]));
  } else {
    asm volatile(
        "{ .reg .pred p; setp.ne.u32 p, %1, 0; @p st.global.v4.u32 [%0], {%2, %3, %4, %5}; }" ::"l"(
            target),
        "r"(unsigned{condition}), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]));
  }
}

// Brings the address's line into the L2 cache. It reads nothing, so it may come before the wait.
__device__ __forceinline__ void Prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// ---- Arithmetic ----

__device__ __forceinline__ float MaxKeepingNan(float a, float b) {
#if __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return a > b || a != a ? a : b;
#endif
}
// From sm_80 on.
__device__ __forceinline__ float MinKeepingNan(float a, float b) {
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}

// Approximations, which flush subnormal values to zero.
__device__ __forceinline__ float Exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
__device__ __forceinline__ float Reciprocal(float x) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

}  // namespace tiercel::cuda
