#pragma once

#include <cstdint>

#include "dnn/cpu/simd/unroll.h"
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
// WebAssembly may be compiled for x86 in the end.
inline constexpr int kRegisters = HWY_ARCH_WASM ? 16 : HWY_REGISTERS;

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
TIERCEL_SIMD_INLINE Vec LoadHalves(const uint16_t* from) {
  const hn::Rebind<uint16_t, decltype(kTag)> bits;
  const hn::Rebind<hwy::float16_t, decltype(kTag)> halves;
  return hn::PromoteTo(kTag, hn::BitCast(halves, hn::LoadU(bits, from)));
}
// Only where the processor converts: Highway's emulation does not round as FloatToHalf does.
TIERCEL_SIMD_INLINE void StoreHalves(Vec x, uint16_t* to) {
  const hn::Rebind<uint16_t, decltype(kTag)> bits;
  const hn::Rebind<hwy::float16_t, decltype(kTag)> halves;
  hn::StoreU(hn::BitCast(bits, hn::DemoteTo(halves, x)), bits, to);
}

// sum = MulAdd(a, b, sum). Left to choose among x86's three forms of the instruction, GCC moves a
// tile's accumulators from register to register until one spills.
TIERCEL_SIMD_INLINE void AddProduct(Vec& sum, Vec a, Vec b) {
#ifdef __FMA__
  auto raw = sum.raw;
  asm("vfmadd231ps %2, %1, %0" : "+v"(raw) : "v"(a.raw), "v"(b.raw));
  sum.raw = raw;
#else
  sum = MulAdd(a, b, sum);
  TIERCEL_KEEP_ORDER(sum.raw);
#endif
}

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

// Both give NaN if `x` is. x86's instructions pass on their second operand then.
#if HWY_ARCH_X86
TIERCEL_SIMD_INLINE Vec AtLeast(Vec x, Vec low) { return hn::Max(low, x); }
TIERCEL_SIMD_INLINE Vec AtMost(Vec x, Vec high) { return hn::Min(high, x); }
#elif HWY_ARCH_WASM
TIERCEL_SIMD_INLINE Vec AtLeast(Vec x, Vec low) { return {wasm_f32x4_pmax(x.raw, low.raw)}; }
TIERCEL_SIMD_INLINE Vec AtMost(Vec x, Vec high) { return {wasm_f32x4_pmin(x.raw, high.raw)}; }
#else
TIERCEL_SIMD_INLINE Vec AtLeast(Vec x, Vec low) { return Vec(vmaxq_f32(x.raw, low.raw)); }
TIERCEL_SIMD_INLINE Vec AtMost(Vec x, Vec high) { return Vec(vminq_f32(x.raw, high.raw)); }
#endif

// Like AtLeast, but NaN gives `low`.
TIERCEL_SIMD_INLINE Vec NumberAtLeast(Vec x, Vec low) {
#if HWY_ARCH_X86
  return hn::Max(x, low);
#else
  return IfThenElse(low < x, x, low);
#endif
}

TIERCEL_SIMD_INLINE Vec SwapNeighbours(Vec x) { return hn::Reverse2(kTag, x); }
// Those of `a`, then those of `b`.
TIERCEL_SIMD_INLINE Vec EvenLanes(Vec a, Vec b) { return hn::ConcatEven(kTag, b, a); }
TIERCEL_SIMD_INLINE Vec OddLanes(Vec a, Vec b) { return hn::ConcatOdd(kTag, b, a); }
TIERCEL_SIMD_INLINE Vec KeepSignAndExponent(Vec x) { return hn::And(x, Splat(-__builtin_inff())); }
// Moves each lane's lowest bits into its exponent field.
TIERCEL_SIMD_INLINE Vec ShiftIntoExponent(Vec x) {
  return hn::BitCast(kTag, hn::ShiftLeft<23>(hn::BitCast(hn::ScalableTag<uint32_t>(), x)));
}

// The following hold int32 in a Vec's bits.
inline constexpr hn::ScalableTag<int32_t> kIntegerTag;
TIERCEL_SIMD_INLINE auto Integers(Vec x) { return hn::BitCast(kIntegerTag, x); }
TIERCEL_SIMD_INLINE Vec SplatBits(const void* from) {
  float bits = 0;
  __builtin_memcpy(&bits, from, sizeof(bits));
  return Splat(bits);
}
TIERCEL_SIMD_INLINE Vec AddIntegers(Vec a, Vec b) {
  return hn::BitCast(kTag, Integers(a) + Integers(b));
}
TIERCEL_SIMD_INLINE Vec SubtractIntegers(Vec a, Vec b) {
  return hn::BitCast(kTag, Integers(a) - Integers(b));
}
TIERCEL_SIMD_INLINE Vec MultiplyIntegers(Vec a, Vec b) {
  return hn::BitCast(kTag, Integers(a) * Integers(b));
}
TIERCEL_SIMD_INLINE Vec BitField(Vec x, int lowest, int bits) {
  const hn::ScalableTag<uint32_t> tag;
  const auto shifted = hn::ShiftRightSame(hn::BitCast(tag, x), lowest);
  return hn::BitCast(kTag, lowest + bits == 32 ? shifted : shifted & hn::Set(tag, (1 << bits) - 1));
}
TIERCEL_SIMD_INLINE Vec IntegersToFloats(Vec x) { return hn::ConvertTo(kTag, Integers(x)); }
// Truncates what lies in int32's range. NaN gives a multiple of 256.
TIERCEL_SIMD_INLINE Vec FloatsToIntegers(Vec x) {
  return hn::BitCast(kTag, hn::ConvertInRangeTo(kIntegerTag, x));
}
// Rounds what lies in int32's range, with ties to even.
TIERCEL_SIMD_INLINE Vec NearestIntegers(Vec x) {
#if HWY_ARCH_X86
  return hn::BitCast(kTag, hn::NearestIntInRange(kIntegerTag, x));
#else
  return hn::BitCast(kTag, hn::NearestInt(x));
#endif
}
template <class Byte>
TIERCEL_SIMD_INLINE Vec LoadBytes(const Byte* from) {
  const hn::Rebind<Byte, decltype(kTag)> bytes;
  return hn::BitCast(kTag, hn::PromoteTo(kIntegerTag, hn::LoadU(bytes, from)));
}
TIERCEL_SIMD_INLINE void StoreLowBytes(Vec x, uint8_t* to) {
#if HWY_TARGET == HWY_AVX2
  // Highway's form crosses the vector's halves with an instruction that is slow on AMD's cores.
  const __m256i fours = _mm256_shuffle_epi8(Integers(x).raw, _mm256_set1_epi32(0x0c080400));
  _mm_storeu_si64(
      to, _mm_blend_epi32(_mm256_castsi256_si128(fours), _mm256_extracti128_si256(fours, 1), 2));
#else
  const hn::Rebind<uint8_t, decltype(kTag)> bytes;
  hn::StoreU(hn::TruncateTo(bytes, hn::BitCast(hn::ScalableTag<uint32_t>(), x)), bytes, to);
#endif
}

// Each lane is in the range of int8 or uint8, or else is int32's least value.
TIERCEL_SIMD_INLINE void StoreLowBytes(const Vec (&x)[4], uint8_t* to) {
#if HWY_ARCH_X86
  const hn::ScalableTag<int16_t> halves;
  const hn::ScalableTag<uint8_t> bytes;
  const auto narrow = [&](int i) TIERCEL_SIMD_LAMBDA {
    return hn::ReorderDemote2To(halves, Integers(x[i]), Integers(x[i + 1])) & hn::Set(halves, 0xff);
  };
  // Packing works within each 128 bits, which then hold four bytes of each vector.
  const auto mixed = hn::BitCast(kIntegerTag, hn::ReorderDemote2To(bytes, narrow(0), narrow(2)));
  const auto lane = hn::Iota(kIntegerTag, 0);
  constexpr int kShift = __builtin_ctz(kLanes / 4);
  const auto place =
      hn::ShiftLeft<2>(lane & hn::Set(kIntegerTag, kLanes / 4 - 1)) + hn::ShiftRight<kShift>(lane);
  // IndicesFromVec would assert under the sanitizers, which needs Highway's library.
  const decltype(hn::IndicesFromVec(kIntegerTag, place)) indices = {place.raw};
  const auto ordered = kLanes == 4 ? mixed : hn::TableLookupLanes(mixed, indices);
  hn::StoreU(hn::BitCast(bytes, ordered), bytes, to);
#else
  for (int i = 0; i < 4; ++i) StoreLowBytes(x[i], to + i * kLanes);
#endif
}
template <class Byte>
TIERCEL_SIMD_PARTIAL Vec LoadFirstBytes(const Byte* from, int64_t count) {
  const hn::Rebind<Byte, decltype(kTag)> bytes;
  return hn::BitCast(kTag, hn::PromoteTo(kIntegerTag, hn::LoadN(bytes, from, count)));
}
TIERCEL_SIMD_PARTIAL void StoreFirstLowBytes(Vec x, uint8_t* to, int64_t count) {
  const hn::Rebind<uint8_t, decltype(kTag)> bytes;
  hn::StoreN(hn::TruncateTo(bytes, hn::BitCast(hn::ScalableTag<uint32_t>(), x)), bytes, to, count);
}

// Folds all lanes into one with fold(Vec, Vec).
TIERCEL_SIMD_INLINE float FoldLanes(Vec x, auto fold) {
  x = fold(x, hn::Reverse2(kTag, x));
  x = fold(x, hn::Reverse4(kTag, x));
#if TIERCEL_LANES > 4
  x = fold(x, hn::SwapAdjacentBlocks(x));
#endif
#if TIERCEL_LANES > 8
  x = fold(x, hn::ConcatLowerUpper(kTag, x, x));
#endif
  return hn::GetLane(x);
}
TIERCEL_SIMD_INLINE float SumOfLanes(Vec x) { return hn::ReduceSum(kTag, x); }
// Unspecified if a lane is NaN.
TIERCEL_SIMD_INLINE float MaxOfLanes(Vec x) { return hn::ReduceMax(kTag, x); }

}  // namespace tiercel::cpu::TIERCEL_ISA
