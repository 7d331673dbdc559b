#pragma once

#include <cstdint>

#include "dnn/cpu/simd/number_types.h"

// Elementary functions of one double, good to a few units in the last place. They have no branch,
// so a loop over them vectorises.

namespace tiercel::cpu::TIERCEL_ISA::doubles {

inline constexpr double kInfinity = __builtin_inf();
// The first part of ln 2 is short, so that its product with an exponent is exact.
inline constexpr double kLn2High = 0x1.62e42fefp-1;
inline constexpr double kLn2Low = 0x1.473de6af278edp-34;
// Adding this rounds a double to an integer n and leaves n's biased exponent in the lowest bits.
inline constexpr double kRounder = 0x1.8p52 + 1023;

TIERCEL_ALWAYS_INLINE uint64_t BitsOf(double x) { return __builtin_bit_cast(uint64_t, x); }
TIERCEL_ALWAYS_INLINE double FromBits(uint64_t bits) { return __builtin_bit_cast(double, bits); }

// The highest power's coefficient comes first.
template <class... Rest>
TIERCEL_ALWAYS_INLINE double Polynomial(double x, double sum, Rest... rest) {
  ((sum = sum * x + rest), ...);
  return sum;
}

// e^x is (1 + fraction) 2^exponent.
struct Exponential {
  // Taylor's series, with a relative error of 2e-17 up to ln 2 / 2.
  TIERCEL_ALWAYS_INLINE explicit Exponential(double x)
      : exponent(x * 1.4426950408889634 + kRounder - kRounder) {
    const double r = x - exponent * kLn2High - exponent * kLn2Low;
    fraction = r * Polynomial(r, 1 / 6227020800.0, 1 / 479001600.0, 1 / 39916800.0, 1 / 3628800.0,
                              1 / 362880.0, 1 / 40320.0, 1 / 5040.0, 1 / 720.0, 1 / 120.0, 1 / 24.0,
                              1 / 6.0, 0.5, 1.0);
  }

  double exponent;
  double fraction;
};

TIERCEL_ALWAYS_INLINE double PowerOfTwo(double n) { return FromBits(BitsOf(n + kRounder) << 52); }

TIERCEL_ALWAYS_INLINE double Exp(double x) {
  const Exponential parts(__builtin_fabs(x) > 750 ? __builtin_copysign(750, x) : x);
  // The power comes as two factors, to reach both the subnormals and infinity.
  const double half = parts.exponent * 0.5 + kRounder - kRounder;
  return (1 + parts.fraction) * PowerOfTwo(half) * PowerOfTwo(parts.exponent - half);
}

TIERCEL_ALWAYS_INLINE double Tanh(double x) {
  const Exponential parts(-2 * __builtin_fabs(x));
  const double power = PowerOfTwo(parts.exponent);
  const double less_one = parts.fraction * power + (power - 1);
  return __builtin_copysign(__builtin_fabs(x) > 20 ? 1 : less_one / (less_one + 2), x);
}

// With x = m 2^n and m within a factor of sqrt(2) of 1, ln m is 2 atanh((m - 1) / (m + 1)), whose
// series has a relative error of 3e-17 here.
TIERCEL_ALWAYS_INLINE double Log(double x) {
  const bool subnormal = x < 0x1p-1022;
  const uint64_t bits = BitsOf(x * (subnormal ? 0x1p52 : 1));
  const uint64_t biased = (bits + (BitsOf(1) - BitsOf(0.7071067811865476))) >> 52;
  const double m = FromBits(bits - (biased << 52) + BitsOf(1));
  const double n = FromBits(biased | BitsOf(0x1p52)) - (0x1p52 + 1023) - (subnormal ? 52.0 : 0.0);
  const double s = (m - 1) / (m + 1);
  const double series = Polynomial(s * s, 2 / 19.0, 2 / 17.0, 2 / 15.0, 2 / 13.0, 2 / 11.0, 2 / 9.0,
                                   2 / 7.0, 2 / 5.0, 2 / 3.0, 2.0);
  const double log = n * kLn2High + (s * series + n * kLn2Low);
  const double not_positive = x == 0 ? -kInfinity : __builtin_nan("");
  const double positive = x < kInfinity ? log : x;
  return x > 0 ? positive : not_positive;
}

}  // namespace tiercel::cpu::TIERCEL_ISA::doubles
