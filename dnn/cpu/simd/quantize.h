#pragma once

#include "dnn/cpu/simd/loops.h"

// Between integers and floats. Every operation rounds on its own, as the scalar program that it
// stands for does, so that all instruction sets give the same integers.

namespace tiercel::cpu::TIERCEL_ISA {

// "Steps" are 8-bit values held as floats.
TIERCEL_SIMD_INLINE Vec ToSteps(Vec x, const Quantization& form) {
  x = form.divides ? x / Splat(form.scale) : x * Splat(form.scale);
  return Clamp(Round(x) + Splat(form.zero), form.low, form.high);
}

TIERCEL_SIMD_INLINE Vec FromSteps(Vec steps, const Quantization& form) {
  return (steps - Splat(form.zero)) * Splat(form.scale);
}

TIERCEL_SIMD_INLINE Vec GetBytes(AllLanes /*lanes*/, const uint8_t* from, bool is_signed) {
  return IntegersToFloats(is_signed ? LoadBytes(reinterpret_cast<const int8_t*>(from))
                                    : LoadBytes(from));
}

[[gnu::noinline]] inline Vec GetBytes(FirstLanes lanes, const uint8_t* from, bool is_signed) {
  uint8_t padded[kLanes] = {};
  __builtin_memcpy(padded, from, lanes.count);
  return GetBytes(AllLanes(), padded, is_signed);
}

TIERCEL_SIMD_INLINE void PutBytes(AllLanes /*lanes*/, Vec steps, uint8_t* to) {
  StoreLowBytes(FloatsToIntegers(steps), to);
}

[[gnu::noinline]] inline void PutBytes(FirstLanes lanes, Vec steps, uint8_t* to) {
  uint8_t padded[kLanes];
  PutBytes(AllLanes(), steps, padded);
  __builtin_memcpy(to, padded, lanes.count);
}

inline void Quantize(const float* x, void* y, int64_t count, const Quantization& shared) {
  const Quantization form = shared;  // A copy, which the stores cannot alias.
  ForEachVector(count, [=](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA {
    PutBytes(lanes, ToSteps(lanes.Get(x + i), form), static_cast<uint8_t*>(y) + i);
  });
}

inline void Dequantize(const void* x, float* y, int64_t count, const Quantization& shared) {
  const Quantization form = shared;
  ForEachVector(count, [=](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA {
    const Vec steps = GetBytes(lanes, static_cast<const uint8_t*>(x) + i, form.is_signed);
    lanes.Put(FromSteps(steps, form), y + i);
  });
}

}  // namespace tiercel::cpu::TIERCEL_ISA
