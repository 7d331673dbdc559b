#pragma once

#include "dnn/cpu/simd/quantize.h"

// The usual epilogues of an integer product, in one pass over its sums.

namespace tiercel::cpu::TIERCEL_ISA {

template <class Lanes>
TIERCEL_SIMD_INLINE Vec GetColumns(Lanes lanes, const PerColumn& values, int64_t column) {
  const auto* first = static_cast<const float*>(values.first);
  return values.varies ? lanes.Get(first + column) : SplatBits(first);
}

TIERCEL_SIMD_INLINE Vec Snapped(Vec x, const Snap& snap) {
  const Vec steps = ToSteps(x, snap.quantize);
  return FromSteps(IfThenElse(IsNaN(steps), Splat(0), steps), snap.dequantize);
}

template <class Lanes>
TIERCEL_SIMD_INLINE Vec ApplyMiddle(Vec x, const ScaleSumsArgs& args, Vec late_bias, int64_t row,
                                    int64_t column, Lanes lanes) {
  if (args.snaps_first) x = Snapped(x, args.first);
  x = x + late_bias;
  if (args.residual != nullptr) {
    const uint8_t* bytes = args.residual + row * args.residual_stride + column;
    x = x + FromSteps(GetBytes(lanes, bytes, args.residual_form.is_signed), args.residual_form);
  }
  return Clamp(x, args.low, args.high);
}

// Calls finish(sum + offsets, row) for each row of one vector of columns.
template <class Lanes, class Finish>
TIERCEL_SIMD_INLINE void ForEachSum(const ScaleSumsArgs& args, int64_t column, Lanes lanes,
                                    Finish finish) {
  const auto signed_term = [&](int i) TIERCEL_SIMD_LAMBDA {
    return MultiplyIntegers(GetColumns(lanes, args.terms[i], column), SplatBits(&args.signs[i]));
  };
  const Vec offset = AddIntegers(signed_term(0), signed_term(1));
  const Vec factor = signed_term(kRowTerm);
  const float* place = static_cast<const float*>(args.sums) + column;
  for (int64_t row = 0; row < args.rows; ++row, place += args.stride) {
    Vec sum = lanes.Get(place);
    sum = AddIntegers(args.from_floats ? FloatsToIntegers(sum) : sum, offset);
    if (args.row_factors != nullptr) {
      const Vec other = SplatBits(args.row_factors + row * args.row_factor_stride);
      sum = AddIntegers(sum, MultiplyIntegers(other, factor));
    }
    finish(sum, row);
  }
}

inline void ScaleSums(const ScaleSumsArgs& shared) {
  const ScaleSumsArgs args = shared;  // A copy, which the stores cannot alias.
  ForEachVector(args.columns, [&](int64_t column, auto lanes) TIERCEL_SIMD_LAMBDA {
    const Vec scale = GetColumns(lanes, args.scale, column);
    const Vec bias = GetColumns(lanes, args.bias, column);
    const auto put_bytes = [&](Vec x, int64_t row) TIERCEL_SIMD_LAMBDA {
      PutBytes(lanes, ToSteps(x, args.last.quantize),
               static_cast<uint8_t*>(args.output) + row * args.output_stride + column);
    };
    // Most layers of a convolutional network have this loop to themselves.
    if (!args.has_middle && args.ending == SumsEnding::kBytes) {
      return ForEachSum(args, column, lanes, [&](Vec sum, int64_t row) TIERCEL_SIMD_LAMBDA {
        put_bytes(IntegersToFloats(sum) * scale + bias, row);
      });
    }
    const Vec late_bias = GetColumns(lanes, args.late_bias, column);
    ForEachSum(args, column, lanes, [&](Vec x, int64_t row) TIERCEL_SIMD_LAMBDA {
      if (args.ending != SumsEnding::kIntegers) x = IntegersToFloats(x) * scale + bias;
      if (args.has_middle) x = ApplyMiddle(x, args, late_bias, row, column, lanes);
      if (args.ending == SumsEnding::kBytes) return put_bytes(x, row);
      if (args.ending == SumsEnding::kSnapped) x = Snapped(x, args.last);
      lanes.Put(x, static_cast<float*>(args.output) + row * args.output_stride + column);
    });
  });
}

}  // namespace tiercel::cpu::TIERCEL_ISA
