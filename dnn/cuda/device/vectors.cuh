#pragma once

#include "dnn/cuda/device/elements.cuh"
#include "dnn/cuda/device/params.h"
#include "dnn/cuda/device/threads.cuh"

// Vectors of floats, sums over a warp and shared memory, for every GPU.

namespace tiercel::cuda {

inline float Infinity() { return __int_as_float(0x7f800000); }

template <class T>
unsigned NarrowPair(float low, float high) {
#if __CUDA_ARCH__ >= 800
  unsigned pair;
  if constexpr (kSame<T, Half>) {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  }
  return pair;
#else
  return Narrow<T>(low).bits | unsigned{Narrow<T>(high).bits} << 16;
#endif
}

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

// A store with no branch around it, so that the work for several can overlap.
template <class Value>
void StoreIf(bool condition, void* target, const Value& value) {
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

// AwaitEarlierKernels, once these addresses or numbers are computed; not all are zero. Left alone,
// the assembler moves the wait to the top, and all that arithmetic lands on the critical path.
template <class... T>
void AwaitEarlierKernelsWith(T... values) {
  if (((unsigned long long)values | ...) != 0) AwaitEarlierKernels();
}

inline float MaxKeepingNan(float a, float b) {
#if __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return a > b || a != a ? a : b;
#endif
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

// The block's dynamic shared memory, from a byte offset on.
template <class T>
T* Shared(int offset = 0) {
  extern __shared__ __align__(1024) char dynamic_shared[];
  return reinterpret_cast<T*>(dynamic_shared + offset);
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
