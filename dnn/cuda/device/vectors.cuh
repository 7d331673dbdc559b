#pragma once

#include "dnn/cuda/device/elements.cuh"
#include "dnn/cuda/device/params.h"
#include "dnn/cuda/device/ptx.cuh"

// Vectors of floats, reductions over a warp and loops over a block's threads, for every GPU.

namespace tiercel::cuda {

inline float Infinity() { return __int_as_float(0x7f800000); }

// kCount neighbouring floats of any type. 16-bit ones stay in pairs, two to a register, until read.
template <class T, int kCount>
struct alignas(sizeof(T) * kCount < 16 ? sizeof(T) * kCount : 16) Floats {
  static constexpr bool kPairs = sizeof(T) == 2 && kCount > 1;
  template <bool kPaired, class Element>
  struct Storage {
    Element items[kCount];
  };
  template <class Element>
  struct Storage<true, Element> {
    unsigned items[kCount / 2];
  };

  static Floats Load(const void* base, long long index) {
    return *reinterpret_cast<const Floats*>(static_cast<const T*>(base) + index);
  }
  static Floats Filled(float value) {
    float values[kCount];
    for (float& one : values) one = value;
    return Of(values);
  }
  static Floats Of(const float* values) {
    Floats pack;
#pragma unroll
    for (int i = 0; i < kCount; i += kPairs ? 2 : 1) {
      if constexpr (kPairs) {
        pack.storage.items[i / 2] = NarrowPair<T>(values[i], values[i + 1]);
      } else {
        pack.storage.items[i] = Narrow<T>(values[i]);
      }
    }
    return pack;
  }
  void Store(void* base, long long index) const {
    *reinterpret_cast<Floats*>(static_cast<T*>(base) + index) = *this;
  }
  float operator[](int i) const {
    if constexpr (kPairs) {
      return Widen(T{static_cast<unsigned short>(storage.items[i / 2] >> i % 2 * 16)});
    } else {
      return Widen(storage.items[i]);
    }
  }

  Storage<kPairs, T> storage;
};

// AwaitEarlierKernels, once these addresses or numbers are computed; not all are zero. Left alone,
// the assembler moves the wait to the top, and all that arithmetic lands on the critical path.
template <class... T>
void AwaitEarlierKernelsWith(T... values) {
  if (((unsigned long long)values | ...) != 0) AwaitEarlierKernels();
}

template <int kLanes>
float SumOverLanes(float x) {
#pragma unroll
  for (int mask = 1; mask < kLanes; mask *= 2) x += __shfl_xor_sync(~0u, x, mask);
  return x;
}
template <int kLanes>
float MaxOverLanes(float x) {
#pragma unroll
  for (int mask = 1; mask < kLanes; mask *= 2) x = fmaxf(x, __shfl_xor_sync(~0u, x, mask));
  return x;
}

// Calls visit(i) or visit(i, round) for each i below kCount, spread over the block's threads.
template <int kCount, int kThreads, class Visit>
void Distribute(Visit visit) {
#pragma unroll
  for (int first = 0; first < kCount; first += kThreads) {
    const unsigned i = first + threadIdx.x;
    if (first + kThreads > kCount && static_cast<int>(i) >= kCount) break;
    if constexpr (requires { visit(i); }) {
      visit(i);
    } else {
      visit(i, first / kThreads);
    }
  }
}

}  // namespace tiercel::cuda
