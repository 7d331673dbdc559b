#pragma once

#include <cstdint>

// How kernels hold, load and store elements, for nvcc and NVRTC alike.

namespace tiercel::cuda {

// Types that are only stored. Widen gives the type that they are computed in.
struct Half {
  uint16_t bits;
};
struct BFloat {
  uint16_t bits;
};
struct Float8 {  // E4M3
  uint8_t bits;
};
struct Bool {
  uint8_t byte;
};

template <class A, class B>
inline constexpr bool kSame = false;
template <class A>
inline constexpr bool kSame<A, A> = true;
template <class T>
inline constexpr bool kIsFloat = kSame<T, float> || kSame<T, double>;
template <class T>
inline constexpr bool kIsSigned = T(-1) < T(0);

template <class T>
__device__ T Widen(T value) {
  return value;
}
__device__ inline float Widen(Half value) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
  return wide;
}
__device__ inline float Widen(BFloat value) { return __uint_as_float(uint32_t{value.bits} << 16); }
__device__ inline float Widen(Float8 value) {
  const uint32_t code = value.bits & 0x7f;
  const float magnitude = __uint_as_float(code == 0x7f ? 0x7fc00000 : code << 20) * 0x1p120f;
  return __uint_as_float(__float_as_uint(magnitude) | (value.bits & 0x80u) << 24);
}
__device__ inline bool Widen(Bool value) { return value.byte != 0; }

template <class Stored>
using Wide = decltype(Widen(Stored()));

// Floats round to the nearest, ties to even.
template <class Stored, class T>
__device__ Stored Narrow(T value) {
  if constexpr (kSame<Stored, Half>) {
    Half half;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half.bits) : "f"(static_cast<float>(value)));
    return half;
  } else if constexpr (kSame<Stored, BFloat>) {
    const float wide = static_cast<float>(value);
    const uint32_t bits = __float_as_uint(wide);
    return {
        static_cast<uint16_t>(wide != wide ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
  } else if constexpr (kSame<Stored, Float8>) {
    const uint32_t bits = __float_as_uint(static_cast<float>(value));
    const uint32_t magnitude = bits & 0x7fffffff;
    // The last place of 2^14 is the step between subnormal values. What is too large becomes NaN.
    const uint32_t subnormal = __float_as_uint(__uint_as_float(magnitude) + 0x1p14f) & 0xf;
    const uint32_t normal =
        ((magnitude + 0x7ffff + (magnitude >> 20 & 1)) >> 20) - ((127 - 7) << 3);
    const uint32_t code = magnitude < (127 - 6) << 23 ? subnormal : min(normal, 0x7fu);
    return {static_cast<uint8_t>(code | (bits >> 24 & 0x80))};
  } else if constexpr (kSame<Stored, Bool>) {
    return {value != 0};
  } else {
    return static_cast<Stored>(value);
  }
}

// Two Half or BFloat in one register.
template <class T>
__device__ unsigned NarrowPair(float low, float high) {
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

// Leaves the bits alone where the types agree.
template <class To, class From>
__device__ To Convert(From value) {
  if constexpr (kSame<To, From>) {
    return value;
  } else {
    return Narrow<To>(Widen(value));
  }
}

// Neighbouring elements that move as one.
template <class T, int kCount>
struct alignas(sizeof(T) * kCount) Pack {
  T items[kCount];
};

template <int kCount, class T>
__device__ Pack<T, kCount> LoadPack(const T* address) {
  return *reinterpret_cast<const Pack<T, kCount>*>(address);
}
template <int kCount, class T>
__device__ void StorePack(T* address, const Pack<T, kCount>& pack) {
  *reinterpret_cast<Pack<T, kCount>*>(address) = pack;
}

}  // namespace tiercel::cuda
