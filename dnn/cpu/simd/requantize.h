#pragma once

#include "dnn/cpu/simd/quantize.h"

// The usual epilogues of an integer GEMM, in one pass over its accumulators.

namespace tiercel::cpu::TIERCEL_ISA {

template <class Lanes>
TIERCEL_SIMD_INLINE Vec GetColumns(Lanes lanes, const PerColumn& values, int64_t column) {
  const auto* first = static_cast<const float*>(values.first);
  return values.varies ? lanes.Get(first + column) : SplatBits(first);
}

// Gives steps from the zero, within the bounds but not yet rounded. A whole zero need not be added
// first, which spares the adders that limit this pass.
template <int kCount>
TIERCEL_SIMD_INLINE void ToStepsFromZero(Vec (&x)[kCount], const Quantization& form) {
  ScaleToSteps(x, form);
  if (form.is_signed) {
    Update(x,
           [&](Vec v) TIERCEL_SIMD_LAMBDA { return IfThenElse(IsNaN(v), Splat(-form.zero), v); });
  }
  Update(x, [&](Vec v) TIERCEL_SIMD_LAMBDA {
    return AtMost(NumberAtLeast(v, Splat(form.low - form.zero)), Splat(form.high - form.zero));
  });
}

template <int kCount>
TIERCEL_SIMD_INLINE void ApplyFakeQuantize(Vec (&x)[kCount], const FakeQuantize& fake) {
  ToStepsFromZero(x, fake.quantize);
  // Adding the zeros' difference also turns -0 into 0.
  const Vec shift = Splat(fake.quantize.zero - fake.dequantize.zero);
  Update(x, [&](Vec v)
                TIERCEL_SIMD_LAMBDA { return (Round(v) + shift) * Splat(fake.dequantize.scale); });
}

// kCount vectors of columns, row by row. With kPlain, the accumulators are scaled straight to
// bytes, and all that this needs stays in registers.
template <int kCount, bool kPlain, class Lanes>
class RequantizeColumns {
 public:
  TIERCEL_SIMD_INLINE RequantizeColumns(const RequantizeArgs& args, int64_t column, Lanes lanes)
      : args_(args), column_(column), lanes_(lanes) {
    TIERCEL_UNROLL for (int i = 0; i < kCount; ++i) {
      offset_[i] = AddIntegers(SignedTerm(0, i), SignedTerm(1, i));
      scale_[i] = Get(args.scale, i);
      bias_[i] = Get(args.bias, i);
      if constexpr (!kPlain) {
        row_term_[i] = SignedTerm(kRowTerm, i);
        late_bias_[i] = Get(args.late_bias, i);
      }
    }
  }

  TIERCEL_SIMD_INLINE void Run() const {
    for (int64_t row = 0; row < args_.rows; ++row) {
      Vec x[kCount];
      Begin(row, x);
      if (!kPlain && args_.has_middle) ApplyMiddle(row, x);
      End(row, x);
    }
  }

 private:
  TIERCEL_SIMD_INLINE Vec Get(const PerColumn& values, int vector) const {
    return GetColumns(lanes_, values, column_ + vector * kLanes);
  }
  TIERCEL_SIMD_INLINE Vec SignedTerm(int term, int vector) const {
    return MultiplyIntegers(Get(args_.terms[term], vector), SplatBits(&args_.signs[term]));
  }

  TIERCEL_SIMD_INLINE void Begin(int64_t row, Vec (&x)[kCount]) const {
    const float* accumulators =
        static_cast<const float*>(args_.accumulators) + row * args_.stride + column_;
    TIERCEL_UNROLL for (int i = 0; i < kCount; ++i) x[i] = lanes_.Get(accumulators + i * kLanes);
    if (args_.from_floats) Update(x, [](Vec v) TIERCEL_SIMD_LAMBDA { return FloatsToIntegers(v); });
    TIERCEL_UNROLL for (int i = 0; i < kCount; ++i) x[i] = AddIntegers(x[i], offset_[i]);
    if (!kPlain && args_.row_factors != nullptr) {
      const Vec factor = SplatBits(args_.row_factors + row * args_.row_factor_stride);
      TIERCEL_UNROLL for (int i = 0; i < kCount; ++i) {
        x[i] = AddIntegers(x[i], MultiplyIntegers(factor, row_term_[i]));
      }
    }
    if (!kPlain && args_.output_kind == RequantizeOutput::kIntegers) return;
    TIERCEL_UNROLL for (int i = 0; i < kCount; ++i) {
      x[i] = IntegersToFloats(x[i]) * scale_[i] + bias_[i];
    }
  }

  TIERCEL_SIMD_INLINE void ApplyMiddle(int64_t row, Vec (&x)[kCount]) const {
    if (args_.rounds_first) ApplyFakeQuantize(x, args_.first);
    if (args_.has_late_bias) {
      TIERCEL_UNROLL for (int i = 0; i < kCount; ++i) x[i] = x[i] + late_bias_[i];
    }
    if (args_.residual != nullptr) {
      const Quantization& form = args_.residual_form;
      const uint8_t* bytes = args_.residual + row * args_.residual_stride + column_;
      TIERCEL_UNROLL for (int i = 0; i < kCount; ++i) {
        x[i] = x[i] + FromSteps(GetBytes(lanes_, bytes + i * kLanes, form.is_signed), form);
      }
    }
    if (args_.low == -kInfinity && args_.high == kInfinity) return;
    Update(x, [&](Vec v) TIERCEL_SIMD_LAMBDA { return Clamp(v, args_.low, args_.high); });
  }

  TIERCEL_SIMD_INLINE void End(int64_t row, Vec (&x)[kCount]) const {
    const int64_t first = row * args_.output_stride + column_;
    if (kPlain || args_.output_kind == RequantizeOutput::kBytes) {
      ToStepsFromZero(x, args_.last.quantize);
      const Vec zero = NearestIntegers(Splat(args_.last.quantize.zero));
      Update(x, [&](Vec v) TIERCEL_SIMD_LAMBDA { return AddIntegers(NearestIntegers(v), zero); });
      return PutAllBytes(lanes_, x, static_cast<uint8_t*>(args_.output) + first);
    }
    if (args_.output_kind == RequantizeOutput::kFakeQuantized) ApplyFakeQuantize(x, args_.last);
    float* output = static_cast<float*>(args_.output) + first;
    TIERCEL_UNROLL for (int i = 0; i < kCount; ++i) lanes_.Put(x[i], output + i * kLanes);
  }

  const RequantizeArgs& args_;
  int64_t column_;
  Lanes lanes_;
  Vec offset_[kCount];
  Vec scale_[kCount];
  Vec bias_[kCount];
  Vec row_term_[kCount];
  Vec late_bias_[kCount];
};

template <bool kPlain>
[[gnu::noinline]] void ScaleColumns(const RequantizeArgs& shared) {
  const RequantizeArgs args = shared;  // A copy, which the stores cannot alias.
  int64_t column = 0;
  for (; column + kInterleaved * kLanes <= args.columns; column += kInterleaved * kLanes) {
    RequantizeColumns<kInterleaved, kPlain, AllLanes>(args, column, {}).Run();
  }
  if (column + 2 * kLanes <= args.columns) {
    RequantizeColumns<2, kPlain, AllLanes>(args, column, {}).Run();
    column += 2 * kLanes;
  }
  ForEachVector(args.columns - column,
                [&]<class Lanes>(int64_t i, Lanes lanes) TIERCEL_SIMD_LAMBDA {
                  RequantizeColumns<1, kPlain, Lanes>(args, column + i, lanes).Run();
                });
}

inline void Requantize(const RequantizeArgs& args) {
  const bool plain = args.output_kind == RequantizeOutput::kBytes && !args.has_middle &&
                     args.row_factors == nullptr;
  plain ? ScaleColumns<true>(args) : ScaleColumns<false>(args);
}

}  // namespace tiercel::cpu::TIERCEL_ISA
