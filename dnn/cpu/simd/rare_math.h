#pragma once

#include "dnn/cpu/simd/math.h"

// The inverse trigonometric and the hyperbolic functions on vectors.

namespace tiercel::cpu::TIERCEL_ISA {

inline constexpr float kPi = 3.14159265f;

// The angle of the point (x, y), of which neither is negative. It is measured from the nearest
// multiple of pi / 4, where Taylor's series has a relative error of 7e-9.
TIERCEL_SIMD_INLINE Vec Angle(Vec y, Vec x) {
  constexpr float kTanOfEighth = 0.414213562f;
  const auto flat = y < x * Splat(kTanOfEighth);
  const auto steep = x < y * Splat(kTanOfEighth);
  const auto choose = [&](Vec if_flat, Vec between, Vec if_steep) TIERCEL_SIMD_LAMBDA {
    return IfThenElse(flat, if_flat, IfThenElse(steep, if_steep, between));
  };
  const Vec t = choose(y, y - x, Neg(x)) / choose(x, y + x, y);
  const Vec series = Polynomial(t * t, 1.0f / 17, -1.0f / 15, 1.0f / 13, -1.0f / 11, 1.0f / 9,
                                -1.0f / 7, 1.0f / 5, -1.0f / 3, 1);
  return MulAdd(t, series, choose(Splat(0), Splat(kPi / 4), Splat(kPi / 2)));
}

// sqrt(1 - x^2), without cancellation.
TIERCEL_SIMD_INLINE Vec OtherSide(Vec x) { return Sqrt((Splat(1) - x) * (Splat(1) + x)); }

TIERCEL_SIMD_INLINE Vec Atan(Vec x) { return CopySign(Angle(Abs(x), Splat(1)), x); }
TIERCEL_SIMD_INLINE Vec Asin(Vec x) { return CopySign(Angle(Abs(x), OtherSide(x)), x); }
TIERCEL_SIMD_INLINE Vec Acos(Vec x) {
  const Vec angle = Angle(OtherSide(x), Abs(x));
  return IfThenElse(x < Splat(0), Splat(kPi) - angle, angle);
}

// (e^|x| + sign e^-|x|) / 2, which is still finite where e^|x| is not.
TIERCEL_SIMD_INLINE Vec MeanOfExponentials(Vec x, float sign) {
  const Vec root = Exp(Abs(x) * Splat(0.5f));
  const Vec half = root * Splat(0.5f) * root;
  return half + Splat(sign / 4) / half;
}

// Taylor's series, with a relative error of 3e-8 below 1.
TIERCEL_SIMD_INLINE Vec Sinh(Vec x) {
  const Vec near = x * Polynomial(x * x, 1.0f / 362880, 1.0f / 5040, 1.0f / 120, 1.0f / 6, 1);
  return IfThenElse(Abs(x) < Splat(1), near, CopySign(MeanOfExponentials(x, -1), x));
}

// ln(1 + size + rest), where `rest` approaches a huge size but may have overflowed.
TIERCEL_SIMD_INLINE Vec AreaFrom(Vec size, Vec rest) {
  const auto huge = Splat(1e9f) < size;
  return Log1p(IfThenElse(huge, size, size + rest)) +
         IfThenElse(huge, Splat(0.693147181f), Splat(0));
}

TIERCEL_SIMD_INLINE Vec Asinh(Vec x) {
  return CopySign(AreaFrom(Abs(x), x * x / (Splat(1) + Sqrt(MulAdd(x, x, Splat(1))))), x);
}
TIERCEL_SIMD_INLINE Vec Acosh(Vec x) {
  const Vec above = x - Splat(1);
  return AreaFrom(above, Sqrt(above) * Sqrt(x + Splat(1)));
}
TIERCEL_SIMD_INLINE Vec Atanh(Vec x) {
  const Vec size = Abs(x);
  return CopySign(Log1p((size + size) / (Splat(1) - size)) * Splat(0.5f), x);
}

}  // namespace tiercel::cpu::TIERCEL_ISA
