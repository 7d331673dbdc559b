#pragma once

#include <cstdint>

#include "dnn/core/elements.h"

// For tests: vector.h's names with AVX-512's lane and register counts, in plain C++. Any machine
// can thus run the tile shapes and weight packings of AVX-512, though not its instructions.

#define TIERCEL_SIMD_INLINE inline
#define TIERCEL_SIMD_LAMBDA

namespace tiercel::cpu::TIERCEL_ISA {

inline constexpr int kLanes = 16;
inline constexpr int kRegisters = 32;

// NOLINTBEGIN(modernize-use-using)
typedef float Vec __attribute__((vector_size(4 * kLanes), aligned(4), may_alias));
typedef int32_t Mask __attribute__((vector_size(4 * kLanes)));
typedef uint32_t Bits __attribute__((vector_size(4 * kLanes)));
// NOLINTEND(modernize-use-using)

template <class Function>
Vec EachLane(Function function) {
  Vec result = {};
  for (int i = 0; i < kLanes; ++i) result[i] = function(i);
  return result;
}

// clang-format off
inline Vec Splat(float value) { return value - Vec{}; }
inline Vec Load(const float* from) { return *reinterpret_cast<const Vec*>(from); }
inline void Store(Vec value, float* to) { *reinterpret_cast<Vec*>(to) = value; }
inline Vec MulAdd(Vec a, Vec b, Vec c) { return a * b + c; }
inline void AddProduct(Vec& sum, Vec a, Vec b) { sum = a * b + sum; }
inline Vec Neg(Vec x) { return -x; }
inline Mask IsNaN(Vec x) { return x != x; }  // NOLINT(misc-redundant-expression)
inline Vec IfThenElse(Mask mask, Vec yes, Vec no) { return mask ? yes : no; }
inline Vec AtLeast(Vec x, Vec low) { return x < low ? low : x; }
inline Vec NumberAtLeast(Vec x, Vec low) { return low < x ? x : low; }
inline Vec AtMost(Vec x, Vec high) { return high < x ? high : x; }
inline Vec ShiftIntoExponent(Vec x) { return reinterpret_cast<Vec>(reinterpret_cast<Bits>(x) << 23); }
inline Vec Abs(Vec x) { return EachLane([&](int i) { return __builtin_fabsf(x[i]); }); }
inline Vec Ceil(Vec x) { return EachLane([&](int i) { return __builtin_ceilf(x[i]); }); }
inline Vec Floor(Vec x) { return EachLane([&](int i) { return __builtin_floorf(x[i]); }); }
inline Vec Round(Vec x) { return EachLane([&](int i) { return __builtin_rintf(x[i]); }); }
inline Vec Sqrt(Vec x) { return EachLane([&](int i) { return __builtin_sqrtf(x[i]); }); }
inline Vec SwapNeighbours(Vec x) { return EachLane([&](int i) { return x[i ^ 1]; }); }
inline Vec EvenLanes(Vec a, Vec b) { return EachLane([&](int i) { return (i < kLanes / 2 ? a : b)[2 * i % kLanes]; }); }
inline Vec OddLanes(Vec a, Vec b) { return EvenLanes(SwapNeighbours(a), SwapNeighbours(b)); }
inline Vec AddIntegers(Vec a, Vec b) { return Vec(Bits(a) + Bits(b)); }
inline Vec SubtractIntegers(Vec a, Vec b) { return Vec(Bits(a) - Bits(b)); }
inline Vec KeepSignAndExponent(Vec x) { return Vec(Bits(x) & 0xff800000); }
inline Vec MultiplyIntegers(Vec a, Vec b) { return Vec(Bits(a) * Bits(b)); }
inline Vec BitField(Vec x, int lowest, int bits) { return Vec(Bits(x) >> lowest & ((1 << bits) - 1)); }
inline Vec IntegersToFloats(Vec x) { return __builtin_convertvector(Mask(x), Vec); }
inline Vec FloatsToIntegers(Vec x) { return Vec(__builtin_convertvector(IsNaN(x) ? Vec{} : x, Mask)); }
inline Vec NearestIntegers(Vec x) { return FloatsToIntegers(Round(x)); }
// clang-format on

inline Vec SplatBits(const void* from) {
  uint32_t bits = 0;
  __builtin_memcpy(&bits, from, sizeof(bits));
  return Vec(Bits{} + bits);
}
inline Vec LoadHalves(const uint16_t* from) {
  return EachLane([&](int i) { return HalfToFloat(from[i]); });
}
inline Vec LoadFirstBytes(const auto* from, int64_t count) {
  return FloatsToIntegers(EachLane([&](int i) { return i < count ? from[i] : 0; }));
}
inline Vec LoadBytes(const auto* from) { return LoadFirstBytes(from, kLanes); }
inline void StoreFirstLowBytes(Vec x, uint8_t* to, int64_t count) {
  for (int i = 0; i < count; ++i) to[i] = Bits(x)[i];
}
inline void StoreLowBytes(Vec x, uint8_t* to) { StoreFirstLowBytes(x, to, kLanes); }
inline void StoreLowBytes(const Vec (&x)[4], uint8_t* to) {
  for (int i = 0; i < 4; ++i) StoreLowBytes(x[i], to + i * kLanes);
}
inline Vec CopySign(Vec magnitude, Vec sign) {
  return EachLane([&](int i) { return __builtin_copysignf(magnitude[i], sign[i]); });
}
inline Vec LoadFirst(const float* from, int64_t count) {
  return EachLane([&](int i) { return i < count ? from[i] : 0; });
}
inline void StoreFirst(Vec value, float* to, int64_t count) {
  for (int i = 0; i < count; ++i) to[i] = value[i];
}
inline Vec KeepFirst(Vec value, int64_t count, Vec rest) {
  return EachLane([&](int i) { return i < count ? value[i] : rest[i]; });
}
inline float FoldLanes(Vec x, auto fold) {
  for (int half = 1; half < kLanes; half *= 2) {
    x = fold(x, EachLane([&](int i) { return x[i ^ half]; }));
  }
  return x[0];
}
inline float SumOfLanes(Vec x) {
  for (int i = 1; i < kLanes; ++i) x[0] += x[i];
  return x[0];
}
inline float MaxOfLanes(Vec x) {
  for (int i = 1; i < kLanes; ++i) x[0] = x[i] > x[0] ? x[i] : x[0];
  return x[0];
}

}  // namespace tiercel::cpu::TIERCEL_ISA
