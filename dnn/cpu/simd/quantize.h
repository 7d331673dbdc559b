#pragma once

#include "dnn/cpu/simd/loops.h"

// Between integers and floats. Every operation rounds on its own, as the scalar program that it
// stands for does, so that all instruction sets give the same integers.

namespace tiercel::cpu::TIERCEL_ISA {

// Quantizing is one long chain of operations, which a processor overlaps with the next only if
// they come interleaved.
inline constexpr int kInterleaved = 4;

template <int kCount, class Function>
TIERCEL_SIMD_INLINE void Update(Vec (&x)[kCount], Function function) {
  TIERCEL_UNROLL for (int i = 0; i < kCount; ++i) x[i] = function(x[i]);
}

template <int kCount>
TIERCEL_SIMD_INLINE void ScaleToSteps(Vec (&x)[kCount], const Quantization& form) {
  if (form.divides) {
    Update(x, [&](Vec v) TIERCEL_SIMD_LAMBDA { return v / Splat(form.scale); });
  } else {
    Update(x, [&](Vec v) TIERCEL_SIMD_LAMBDA { return v * Splat(form.scale); });
  }
}

// Gives 8-bit values as int32.
template <int kCount>
TIERCEL_SIMD_INLINE void ToSteps(Vec (&x)[kCount], const Quantization& form) {
  ScaleToSteps(x, form);
  Update(x, [&](Vec v) TIERCEL_SIMD_LAMBDA { return Round(v) + Splat(form.zero); });
  Update(x, [&](Vec v)
                TIERCEL_SIMD_LAMBDA { return FloatsToIntegers(Clamp(v, form.low, form.high)); });
}

TIERCEL_SIMD_INLINE Vec FromSteps(Vec steps, const Quantization& form) {
  return (steps - Splat(form.zero)) * Splat(form.scale);
}

TIERCEL_SIMD_INLINE Vec GetBytes(AllLanes /*lanes*/, const uint8_t* from, bool is_signed) {
  return IntegersToFloats(is_signed ? LoadBytes(reinterpret_cast<const int8_t*>(from))
                                    : LoadBytes(from));
}

TIERCEL_SIMD_INLINE Vec GetBytes(FirstLanes lanes, const uint8_t* from, bool is_signed) {
  return IntegersToFloats(is_signed
                              ? LoadFirstBytes(reinterpret_cast<const int8_t*>(from), lanes.count)
                              : LoadFirstBytes(from, lanes.count));
}

TIERCEL_SIMD_INLINE void PutBytes(AllLanes /*lanes*/, Vec steps, uint8_t* to) {
  StoreLowBytes(steps, to);
}

TIERCEL_SIMD_INLINE void PutBytes(FirstLanes lanes, Vec steps, uint8_t* to) {
  StoreFirstLowBytes(steps, to, lanes.count);
}

template <class Lanes, int kCount>
TIERCEL_SIMD_INLINE void PutAllBytes(Lanes lanes, const Vec (&steps)[kCount], uint8_t* to) {
  if constexpr (kCount == 4) {
    StoreLowBytes(steps, to);
  } else {
    TIERCEL_UNROLL for (int i = 0; i < kCount; ++i) PutBytes(lanes, steps[i], to + i * kLanes);
  }
}

inline void Quantize(const float* x, void* y, int64_t count, const Quantization& shared) {
  const Quantization form = shared;  // A copy, which the stores cannot alias.
  auto* bytes = static_cast<uint8_t*>(y);
  for (; count >= kInterleaved * kLanes; count -= kInterleaved * kLanes) {
    Vec values[kInterleaved];
    TIERCEL_UNROLL for (Vec& value : values) {
      value = Load(x);
      x += kLanes;
    }
    ToSteps(values, form);
    PutAllBytes(AllLanes(), values, bytes);
    bytes += kInterleaved * kLanes;
  }
  ForEachVector(count, [=](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA {
    Vec value[1] = {lanes.Get(x + i)};
    ToSteps(value, form);
    PutBytes(lanes, value[0], bytes + i);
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
