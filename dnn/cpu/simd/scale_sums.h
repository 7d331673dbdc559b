#pragma once

#include "dnn/cpu/simd/quantize.h"

// The usual epilogues of an integer product, in one pass over its sums.

namespace tiercel::cpu::TIERCEL_ISA {

template <class Lanes>
TIERCEL_SIMD_INLINE Vec GetColumns(Lanes lanes, const PerColumn& values, int64_t column) {
  const auto* first = static_cast<const float*>(values.first);
  return values.varies ? lanes.Get(first + column) : SplatBits(first);
}

template <int kRows>
TIERCEL_SIMD_INLINE void ApplySnap(Vec (&x)[kRows], const Snap& snap) {
  ToSteps(x, snap.quantize);
  Update(x, [&](Vec steps) TIERCEL_SIMD_LAMBDA {
    return FromSteps(IfThenElse(IsNaN(steps), Splat(0), steps), snap.dequantize);
  });
}

// One vector of columns, kRows rows at a time.
template <int kRows, class Lanes>
class SumsColumn {
 public:
  TIERCEL_SIMD_INLINE SumsColumn(const ScaleSumsArgs& args, int64_t column, Lanes lanes)
      : args_(args),
        column_(column),
        lanes_(lanes),
        offset_(AddIntegers(SignedTerm(0), SignedTerm(1))),
        scale_(GetColumns(lanes, args.scale, column)),
        bias_(GetColumns(lanes, args.bias, column)) {}

  TIERCEL_SIMD_INLINE void Run() const {
    for (int64_t first = 0; first < args_.rows; first += kRows) {
      // Past the end, the last row is computed again.
      int64_t rows[kRows];
      TIERCEL_UNROLL for (int i = 0; i < kRows; ++i) {
        rows[i] = first + i < args_.rows ? first + i : args_.rows - 1;
      }
      Vec x[kRows];
      Begin(rows, x);
      if (args_.has_middle) ApplyMiddle(rows, x);
      End(rows, x);
    }
  }

 private:
  TIERCEL_SIMD_INLINE Vec SignedTerm(int i) const {
    return MultiplyIntegers(GetColumns(lanes_, args_.terms[i], column_),
                            SplatBits(&args_.signs[i]));
  }

  TIERCEL_SIMD_INLINE void Begin(const int64_t (&rows)[kRows], Vec (&x)[kRows]) const {
    const float* sums = static_cast<const float*>(args_.sums) + column_;
    TIERCEL_UNROLL for (int i = 0; i < kRows; ++i) x[i] = lanes_.Get(sums + rows[i] * args_.stride);
    if (args_.from_floats) Update(x, [](Vec v) TIERCEL_SIMD_LAMBDA { return FloatsToIntegers(v); });
    Update(x, [&](Vec v) TIERCEL_SIMD_LAMBDA { return AddIntegers(v, offset_); });
    if (args_.row_factors != nullptr) {
      const Vec term = SignedTerm(kRowTerm);
      TIERCEL_UNROLL for (int i = 0; i < kRows; ++i) {
        const Vec factor = SplatBits(args_.row_factors + rows[i] * args_.row_factor_stride);
        x[i] = AddIntegers(x[i], MultiplyIntegers(factor, term));
      }
    }
    if (args_.ending == SumsEnding::kIntegers) return;
    Update(x, [&](Vec v) TIERCEL_SIMD_LAMBDA { return IntegersToFloats(v) * scale_ + bias_; });
  }

  TIERCEL_SIMD_INLINE void ApplyMiddle(const int64_t (&rows)[kRows], Vec (&x)[kRows]) const {
    if (args_.snaps_first) ApplySnap(x, args_.first);
    const Vec late_bias = GetColumns(lanes_, args_.late_bias, column_);
    Update(x, [&](Vec v) TIERCEL_SIMD_LAMBDA { return v + late_bias; });
    if (args_.residual != nullptr) {
      const Quantization& form = args_.residual_form;
      TIERCEL_UNROLL for (int i = 0; i < kRows; ++i) {
        const uint8_t* bytes = args_.residual + rows[i] * args_.residual_stride + column_;
        x[i] = x[i] + FromSteps(GetBytes(lanes_, bytes, form.is_signed), form);
      }
    }
    Update(x, [&](Vec v) TIERCEL_SIMD_LAMBDA { return Clamp(v, args_.low, args_.high); });
  }

  TIERCEL_SIMD_INLINE void End(const int64_t (&rows)[kRows], Vec (&x)[kRows]) const {
    if (args_.ending == SumsEnding::kBytes) {
      ToSteps(x, args_.last.quantize);
      uint8_t* output = static_cast<uint8_t*>(args_.output) + column_;
      TIERCEL_UNROLL for (int i = 0; i < kRows; ++i) {
        PutBytes(lanes_, x[i], output + rows[i] * args_.output_stride);
      }
      return;
    }
    if (args_.ending == SumsEnding::kSnapped) ApplySnap(x, args_.last);
    float* output = static_cast<float*>(args_.output) + column_;
    TIERCEL_UNROLL for (int i = 0; i < kRows; ++i) {
      lanes_.Put(x[i], output + rows[i] * args_.output_stride);
    }
  }

  const ScaleSumsArgs& args_;
  int64_t column_;
  Lanes lanes_;
  Vec offset_;
  Vec scale_;
  Vec bias_;
};

inline void ScaleSums(const ScaleSumsArgs& shared) {
  const ScaleSumsArgs args = shared;  // A copy, which the stores cannot alias.
  ForEachVector(args.columns, [&]<class Lanes>(int64_t column, Lanes lanes) TIERCEL_SIMD_LAMBDA {
    SumsColumn<__is_same(Lanes, AllLanes) ? kInterleaved : 1, Lanes>(args, column, lanes).Run();
  });
}

}  // namespace tiercel::cpu::TIERCEL_ISA
