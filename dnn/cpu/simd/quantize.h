#pragma once

#include "dnn/cpu/simd/loops.h"

// Between integers and floats. Every operation rounds on its own, as the scalar program that it
// stands for does, so that all instruction sets give the same integers.

namespace tiercel::cpu::TIERCEL_ISA {

template <class Lanes>
TIERCEL_SIMD_INLINE Vec GetColumns(Lanes lanes, const PerColumn& values, int64_t column) {
  const auto* first = static_cast<const float*>(values.first);
  return values.varies ? lanes.Get(first + column) : SplatBits(first);
}

inline void ScaleSums(const ScaleSumsArgs& shared) {
  const ScaleSumsArgs args = shared;  // A copy, which the stores cannot alias.
  ForEachVector(args.columns, [&](int64_t column, auto lanes) TIERCEL_SIMD_LAMBDA {
    const auto signed_term = [&](int i) TIERCEL_SIMD_LAMBDA {
      return MultiplyIntegers(GetColumns(lanes, args.terms[i], column), SplatBits(&args.signs[i]));
    };
    const Vec offset = AddIntegers(signed_term(0), signed_term(1));
    const Vec factor = signed_term(kRowTerm);
    const Vec scale = GetColumns(lanes, args.scale, column);
    const Vec bias = GetColumns(lanes, args.bias, column);
    float* place = static_cast<float*>(args.sums) + column;
    for (int64_t row = 0; row < args.rows; ++row, place += args.stride) {
      Vec sum = lanes.Get(place);
      sum = AddIntegers(args.from_floats ? FloatsToIntegers(sum) : sum, offset);
      if (args.row_factors != nullptr) {
        const Vec other = SplatBits(args.row_factors + row * args.row_factor_stride);
        sum = AddIntegers(sum, MultiplyIntegers(other, factor));
      }
      lanes.Put(args.to_floats ? IntegersToFloats(sum) * scale + bias : sum, place);
    }
  });
}

inline void Quantize(const float* x, void* y, int64_t count, const Quantization& shared) {
  const Quantization form = shared;
  const auto convert = [=](Vec value, uint8_t* to) TIERCEL_SIMD_LAMBDA {
    value = form.divides ? value / Splat(form.scale) : value * Splat(form.scale);
    StoreLowBytes(FloatsToIntegers(Clamp(Round(value) + Splat(form.zero), form.low, form.high)),
                  to);
  };
  auto* bytes = static_cast<uint8_t*>(y);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) convert(Load(x + i), bytes + i);
  if (i == count) return;
  uint8_t last[kLanes];
  convert(LoadFirst(x + i, count - i), last);
  __builtin_memcpy(bytes + i, last, count - i);
}

template <class Byte>
void DequantizeAs(const Byte* x, float* y, int64_t count, float zero, float scale) {
  const auto convert = [=](const Byte* from) TIERCEL_SIMD_LAMBDA {
    return (IntegersToFloats(LoadBytes(from)) - Splat(zero)) * Splat(scale);
  };
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) Store(convert(x + i), y + i);
  if (i == count) return;
  Byte last[kLanes] = {};
  __builtin_memcpy(last, x + i, count - i);
  StoreFirst(convert(last), y + i, count - i);
}

inline void Dequantize(const void* x, float* y, int64_t count, const Quantization& form) {
  if (form.is_signed) {
    DequantizeAs(static_cast<const int8_t*>(x), y, count, form.zero, form.scale);
  } else {
    DequantizeAs(static_cast<const uint8_t*>(x), y, count, form.zero, form.scale);
  }
}

}  // namespace tiercel::cpu::TIERCEL_ISA
