#pragma once

#include <cstdint>

#include "hwy/highway.h"

// The float vector of the instruction set that the compiler's flags select, and the operations
// that microkernels use beyond Highway's operators. emulated_vector.h has the same names.
//
// Each instruction set has a namespace of its own, and code in it calls no inline function from
// outside but Highway's. That keeps the linker from mixing them.

#define TIERCEL_SIMD_INLINE [[gnu::always_inline]] inline
#define TIERCEL_SIMD_LAMBDA __attribute__((always_inline))

namespace tiercel::cpu::TIERCEL_ISA {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<float> kTag;
using Vec = hn::Vec<hn::ScalableTag<float>>;
inline constexpr int kLanes = hn::MaxLanes(kTag);
inline constexpr int kRegisters = HWY_REGISTERS;

using hn::Abs;
using hn::Ceil;
using hn::CopySign;
using hn::Floor;
using hn::IfThenElse;
using hn::IsNaN;
using hn::MulAdd;
using hn::Neg;
using hn::Round;
using hn::Sqrt;

TIERCEL_SIMD_INLINE Vec Splat(float value) { return hn::Set(kTag, value); }
TIERCEL_SIMD_INLINE Vec Load(const float* from) { return hn::LoadU(kTag, from); }
TIERCEL_SIMD_INLINE void Store(Vec value, float* to) { hn::StoreU(value, kTag, to); }

// Without mask registers, partial loads and stores are long and are better shared.
#if HWY_TARGET <= HWY_AVX3
#define TIERCEL_SIMD_PARTIAL TIERCEL_SIMD_INLINE
#else
#define TIERCEL_SIMD_PARTIAL [[gnu::noinline]] inline
#endif
TIERCEL_SIMD_PARTIAL Vec LoadFirst(const float* from, int64_t count) {
  return hn::LoadN(kTag, from, count);
}
TIERCEL_SIMD_PARTIAL void StoreFirst(Vec value, float* to, int64_t count) {
  hn::StoreN(value, kTag, to, count);
}
TIERCEL_SIMD_INLINE Vec KeepFirst(Vec value, int64_t count, Vec rest) {
  return IfThenElse(hn::FirstN(kTag, count), value, rest);
}

// Both give `x` if either is NaN, which is what x86's instructions do with their second operand.
TIERCEL_SIMD_INLINE Vec AtLeast(Vec x, Vec low) {
  return HWY_ARCH_X86 ? hn::Max(low, x) : IfThenElse(x < low, low, x);
}
TIERCEL_SIMD_INLINE Vec AtMost(Vec x, Vec high) {
  return HWY_ARCH_X86 ? hn::Min(high, x) : IfThenElse(high < x, high, x);
}

// Moves each lane's lowest bits into its exponent field.
TIERCEL_SIMD_INLINE Vec ShiftIntoExponent(Vec x) {
  return hn::BitCast(kTag, hn::ShiftLeft<23>(hn::BitCast(hn::ScalableTag<uint32_t>(), x)));
}

TIERCEL_SIMD_INLINE float SumOfLanes(Vec x) { return hn::ReduceSum(kTag, x); }
// Unspecified if a lane is NaN.
TIERCEL_SIMD_INLINE float MaxOfLanes(Vec x) { return hn::ReduceMax(kTag, x); }

}  // namespace tiercel::cpu::TIERCEL_ISA
