#pragma once

#include "dnn/cpu/simd/loops.h"

// Elementary functions on vectors. The polynomials are minimax fits (Lawson's iteration on 2,000
// Chebyshev points); each states the error of its fit, before rounding.

namespace tiercel::cpu::TIERCEL_ISA {

// The highest power's coefficient comes first.
template <class... Rest>
TIERCEL_SIMD_INLINE Vec Polynomial(Vec x, float first, Rest... rest) {
  Vec sum = Splat(first);
  ((sum = MulAdd(sum, x, Splat(rest))), ...);
  return sum;
}

TIERCEL_SIMD_INLINE Vec MaxOrNaN(Vec a, Vec b) { return IfThenElse(IsNaN(b), b, AtLeast(a, b)); }
TIERCEL_SIMD_INLINE Vec MinOrNaN(Vec a, Vec b) { return IfThenElse(IsNaN(b), b, AtMost(a, b)); }

// Adding this rounds a float to an integer n and leaves n's biased exponent in the lowest bits.
inline constexpr float kRounder = 0x1.8p23f + 127;
inline constexpr float kLog2E = 1.44269504f;

// e^x / 2^n, where n is x / ln 2 rounded. Relative error 9e-8.
TIERCEL_SIMD_INLINE Vec ExpMantissa(Vec x, Vec n) {
  // The first part of ln 2 is short, so that its product with n is exact.
  const Vec r = MulAdd(n, Splat(2.12194440e-4f), MulAdd(n, Splat(-0.693359375f), x));
  return Polynomial(r, 0.00829031412f, 0.0418979302f, 0.166676357f, 0.499991506f, 0.999999702f, 1);
}

TIERCEL_SIMD_INLINE Vec Exp(Vec x) {
  x = Clamp(x, -104, 89);
  const Vec rounder = Splat(kRounder);
  const Vec n = MulAdd(x, Splat(kLog2E), rounder) - rounder;
  // 2^n comes as two factors, to reach both the subnormals and infinity.
  const Vec half = MulAdd(n, Splat(0.5f), rounder);
  const Vec other_half = n - (half - rounder) + rounder;
  return ExpMantissa(x, n) * ShiftIntoExponent(half) * ShiftIntoExponent(other_half);
}

// For x <= 0. Gives 0 below e^-80, since subnormals are slow in the products that follow.
TIERCEL_SIMD_INLINE Vec ExpOfNegative(Vec x) {
  const Vec least = Splat(-80);
  const Vec bounded = AtLeast(x, least);
  const Vec rounded = MulAdd(bounded, Splat(kLog2E), Splat(kRounder));
  const Vec result = ExpMantissa(bounded, rounded - Splat(kRounder)) * ShiftIntoExponent(rounded);
  return IfThenElse(x < least, Splat(0), result);
}

// The standard normal distribution's mass above t >= 0. Absolute error 3e-7; 0 from t = 6 on.
TIERCEL_SIMD_INLINE Vec NormalTail(Vec t) {
  const Vec most = Splat(6);
  const Vec log2 = Polynomial(AtMost(t, most), 2.86606519e-05f, -0.000715978211f, 0.00787441153f,
                              -0.053068433f, -0.459028244f, -1.15112317f, -1);
  const Vec rounded = log2 + Splat(kRounder);
  const Vec mantissa = Polynomial(log2 - (rounded - Splat(kRounder)), 0.00132647273f,
                                  0.00967151299f, 0.0555073358f, 0.240222424f, 0.693147004f, 1);
  return IfThenElse(most < t, Splat(0), mantissa * ShiftIntoExponent(rounded));
}

TIERCEL_SIMD_INLINE Vec Erf(Vec x) {
  const Vec size = Abs(x);
  // Relative error 1e-9 below 1.
  const Vec near = x * Polynomial(x * x, 7.88912294e-05f, -0.000802084222f, 0.00518953567f,
                                  -0.0268544443f, 0.112836003f, -0.37612626f, 1.12837911f);
  const Vec far = MulAdd(NormalTail(size * Splat(1.41421356f)), Splat(-2), Splat(1));
  return IfThenElse(size < Splat(1), near, CopySign(far, x));
}

TIERCEL_SIMD_INLINE Vec Gelu(Vec x) {
  const Vec tail = NormalTail(Abs(x));
  return x * IfThenElse(x < Splat(0), tail, Splat(1) - tail);
}

// factor * sigmoid(x). At the upper bound the power of two is infinite, which gives 0.
TIERCEL_SIMD_INLINE Vec TimesSigmoid(Vec factor, Vec x) {
  const Vec bounded = Clamp(Neg(x), -80, 89);
  const Vec rounded = MulAdd(bounded, Splat(kLog2E), Splat(kRounder));
  const Vec mantissa = ExpMantissa(bounded, rounded - Splat(kRounder));
  return factor / MulAdd(mantissa, ShiftIntoExponent(rounded), Splat(1));
}

// Taylor's series, with a relative error of 6e-8 up to 0.5.
TIERCEL_SIMD_INLINE Vec Expm1(Vec x) {
  const Vec near = x * Polynomial(x, 1.0f / 40320, 1.0f / 5040, 1.0f / 720, 1.0f / 120, 1.0f / 24,
                                  1.0f / 6, 0.5f, 1);
  return IfThenElse(Abs(x) < Splat(0.5f), near, Exp(x) - Splat(1));
}

// With x = m 2^n and m within a factor of sqrt(2) of 1, ln m is 2 atanh((m - 1) / (m + 1)), whose
// series has a relative error of 2e-9 here.
TIERCEL_SIMD_INLINE Vec Log(Vec x) {
  const auto subnormal = x < Splat(0x1p-126f);
  const Vec normal = IfThenElse(subnormal, x * Splat(0x1p23f), x);
  const Vec exponent = KeepSignAndExponent(SubtractIntegers(normal, Splat(0.707106781f)));
  const Vec m = SubtractIntegers(normal, exponent);
  const Vec n = MulAdd(IntegersToFloats(exponent), Splat(0x1p-23f),
                       IfThenElse(subnormal, Splat(-23), Splat(0)));
  const Vec s = (m - Splat(1)) / (m + Splat(1));
  const Vec log = MulAdd(n, Splat(0.693147181f),
                         s * Polynomial(s * s, 2.0f / 9, 2.0f / 7, 2.0f / 5, 2.0f / 3, 2));
  const Vec not_positive = IfThenElse(x == Splat(0), Splat(-kInfinity), Splat(__builtin_nanf("")));
  return IfThenElse(Splat(0) < x, IfThenElse(x < Splat(kInfinity), log, x), not_positive);
}

// The second term restores what rounding 1 + x lost.
TIERCEL_SIMD_INLINE Vec Log1p(Vec x) {
  const Vec sum = Splat(1) + x;
  return Log(sum) + IfThenElse(Abs(x) < Splat(1), (x - (sum - Splat(1))) / sum, Splat(0));
}

TIERCEL_SIMD_INLINE Vec Tanh(Vec x) {
  const Vec size = Abs(x);
  // Relative error 4e-9 below 0.625.
  const Vec near = x * Polynomial(x * x, -0.0056724255f, 0.0206031501f, -0.0537252314f,
                                  0.133311853f, -0.333332628f, 1);
  const Vec small = ExpOfNegative(size * Splat(-2));
  const Vec far = (Splat(1) - small) / (Splat(1) + small);
  return IfThenElse(size < Splat(0.625f), near, CopySign(far, x));
}

// Takes half turns off x, which leaves an angle of at most pi / 2: Taylor's series, with an
// error of 7e-10. The first parts of pi are short, so that their products with the turns are exact.
template <bool kCosine>
TIERCEL_SIMD_INLINE Vec Sinusoid(Vec x) {
  const Vec shift = Splat(kCosine ? 0.5f : 0);
  const Vec n = Round(MulAdd(x, Splat(0.318309886f), shift));
  const Vec k = n - shift;
  Vec r = MulAdd(k, Splat(-0x1.fbp-11f), MulAdd(k, Splat(-0x1.92p1f), x));
  r = MulAdd(k, Splat(-0x1.0b461p-33f), MulAdd(k, Splat(-0x1.51p-21f), r));
  const Vec sine = r * Polynomial(r * r, 1 / 6227020800.0f, -1.0f / 39916800, 1.0f / 362880,
                                  -1.0f / 5040, 1.0f / 120, -1.0f / 6, 1);
  const Vec half = n * Splat(0.5f);
  const Vec near = IfThenElse(half == Floor(half), sine, Neg(sine));

  constexpr float kLargestExact = 25000;  // 2^13 half turns.
  const auto is_far = Splat(kLargestExact) < Abs(x);
  if (MaxOfLanes(IfThenElse(is_far, Splat(1), Splat(0))) == 0) return near;
  float far[kLanes];
  Store(x, far);
  for (float& lane : far) lane = kCosine ? __builtin_cosf(lane) : __builtin_sinf(lane);
  return IfThenElse(is_far, Load(far), near);
}

// (1 + tanh(u)) / 2 is sigmoid(2u), and here 2u = sqrt(8 / pi) * (x + 0.044715 x^3).
TIERCEL_SIMD_INLINE Vec GeluTanh(Vec x) {
  return TimesSigmoid(x, x * Polynomial(x * x, 0.0713548163f, 1.59576912f));
}

}  // namespace tiercel::cpu::TIERCEL_ISA
