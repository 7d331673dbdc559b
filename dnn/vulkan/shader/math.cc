#include "dnn/vulkan/shader/math.h"

#include <numbers>

namespace tiercel::vulkan {
namespace {

using enum Type;
using std::numbers::pi;

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

Value Bits(const Value& x) { return BitCast(x, kInt); }
Value IsNegative(const Value& x) { return Bits(x) < 0; }
// `x` with its sign flipped if that of `sign` is set.
Value Signed(const Value& x, const Value& sign) {
  return BitCast(Bits(x) ^ (Bits(sign) & INT32_MIN), kFloat);
}
Value Floor(const Value& x) { return Apply(GLSLstd450Floor, {x}); }

// The highest power comes first.
Value Polynomial(const Value& x, std::initializer_list<double> coefficients) {
  Value sum = *coefficients.begin();
  for (const double each : std::span(coefficients).subspan(1)) sum = Fma(sum, x, each);
  return sum;
}

// For |x| < 1/4: 2 atanh(x / (2 + x)), as a series.
Value Log1pNearZero(const Value& x) {
  const Value s = x / (x + 2.0);
  return s * Polynomial(s * s, {2.0 / 9, 2.0 / 7, 2.0 / 5, 2.0 / 3, 2});
}

Value Log1p(const Value& x) { return Select(Abs(x) < 0.25, Log1pNearZero(x), Log(x + 1.0)); }

Value Expm1(const Value& x) {
  const Value series =
      x * Polynomial(x, {1.0 / 5040, 1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 0.5, 1});
  return Select(Abs(x) < 0.4, series, Exp(x) - 1.0);
}

Value Sigmoid(const Value& x) { return 1.0 / (Exp(-x) + 1.0); }

// For x >= 0: the Chebyshev fit of Press and others, with a relative error of 1.2e-7.
Value Erfc(const Value& x) {
  const Value t = 1.0 / Fma(x, 0.5, 1.0);
  const Value fit = Polynomial(t, {0.17087277, -0.82215223, 1.48851587, -1.13520398, 0.27886807,
                                   -0.18628806, 0.09678418, 0.37409196, 1.00002368, -1.26551223});
  return t * Exp(Fma(-x, x, fit));
}

Value Erf(const Value& x) {
  const Value series =
      x * 1.1283791670955126 *
      Polynomial(x * x, {-1.0 / 1320, 1.0 / 216, -1.0 / 42, 1.0 / 10, -1.0 / 3, 1});
  return Select(Abs(x) < 0.5, series, Signed(1.0 - Erfc(Abs(x)), x));
}

Value Atan(const Value& x) {
  const Value inverts = Abs(x) > 1.0;
  const Value small = Select(inverts, 1.0 / Abs(x), Abs(x));
  const Value shifts = small > std::numbers::sqrt2 - 1;
  const Value t = Select(shifts, (small - 1.0) / (small + 1.0), small);
  const Value series = Polynomial(
      t * t, {1.0 / 17, -1.0 / 15, 1.0 / 13, -1.0 / 11, 1.0 / 9, -1.0 / 7, 1.0 / 5, -1.0 / 3, 1});
  const Value angle = Fma(t, series, Select(shifts, pi / 4, 0.0));
  return Signed(Select(inverts, pi / 2 - angle, angle), x);
}

// The sine of x plus some quarter turns. Payne and Hanek's reduction keeps large angles exact, such
// as those of rotary positions: the mantissa times the bits of 1 / (2 pi) that its exponent selects
// is the fraction of a turn.
Value Sine(const Value& x, int quarters) {
  constexpr int64_t kBits[] = {0,          0x28be60db, 0x9391054a, 0x7f09d5f4,
                               0x7d4d3770, 0x36d8a566, 0x4f10e410};
  const Value position = Max(Field(Bits(x), 23, 8, false) - 118, 0);
  const auto word = [&](int next) {
    Value chosen = kBits[next];
    for (int i = 1; i < 5; ++i) chosen = Select(Equal(position >> 5, i), kBits[i + next], chosen);
    return chosen;
  };
  const Value shift = position & 31;
  const auto window = [&](int next) {
    return word(next) << shift | word(next + 1) >> 1 >> (31 - shift);
  };
  const Value mantissa = (Bits(x) & 0x7fffff) | 0x800000;
  const Pack product = WideProduct(mantissa, window(1));
  const Value turn = mantissa * window(0) + product[1];
  const Value nearest = (turn + (1 << 29)) >> 30;
  const Value rest = Fma(ToFloat(product[0] >> 8), 0x1p-24, ToFloat(turn - (nearest << 30)));
  const Value is_small = Abs(x) < 0.75;
  const Value r = Select(is_small, Abs(x), rest * (pi * 0x1p-31));
  const Value quadrant = Select(is_small, 0, nearest) + quarters;
  const Value sine = r * Polynomial(r * r, {1.0 / 362880, -1.0 / 5040, 1.0 / 120, -1.0 / 6, 1});
  const Value cosine =
      Polynomial(r * r, {-1.0 / 3628800, 1.0 / 40320, -1.0 / 720, 1.0 / 24, -0.5, 1});
  const Value result = Signed(Select(Equal(quadrant & 1, 0), sine, cosine), quadrant << 30);
  return Select(Abs(x) < kInfinity, quarters == 0 ? Signed(result, x) : result, kNan);
}

// Exact, by long division.
Value Remainder(const Value& a, const Value& b) {
  const Value divisor = Abs(b);
  const Value defined = (Abs(a) < kInfinity) & (divisor >= 0x1p-126);
  const Variable rest(*a.module(), Select(defined, Abs(a), kNan));
  While(
      *a.module(), [&] { return rest >= divisor; },
      [&] {
        const Value aligned = (Bits(rest) & 0x7f800000) | (Bits(divisor) & 0x7fffff);
        rest.Set(rest - BitCast(Select(aligned > Bits(rest), aligned - 0x800000, aligned), kFloat));
      });
  return Signed(rest, a);
}

Value Power(const Value& a, const Value& b) {
  const Value size = Select(Equal(Abs(a), 1.0), 1.0, Exp(b * Log(Abs(a))));
  const Value whole = Equal(Floor(b), b);
  const Value odd = whole & !Equal(Floor(b * 0.5), b * 0.5);
  Value result =
      Select((a < 0.0) & (a > -kInfinity) & !whole, kNan, Select(odd, Signed(size, a), size));
  // Small whole powers are exact where they can be.
  const Value square = a * a;
  result = Select(Equal(b, 2.0), square, Select(Equal(b, 3.0), square * a, result));
  return Select(Equal(b, 0.0), 1.0, Select(Equal(b, 1.0), a, result));
}

// e^|x| / 2, which is finite a little longer than e^|x|.
Value HalfExp(const Value& x) {
  const Value root = Exp(Abs(x) * 0.5);
  return root * 0.5 * root;
}

}  // namespace

// Vulkan defines a quotient only for divisors from 2^-126 to 2^126, and drivers fold one that they
// can prove has a zero in it. So other divisors are scaled into that range, and a zero is told
// apart. Then comes one step of Newton's method, on a residual that Dekker's splitting makes exact.
Value Divide(const Value& dividend, const Value& divisor) {
  Module& module = *(dividend.is_literal() ? divisor : dividend).module();
  const Value given = divisor.In(module, kFloat);
  const Value zoom = Select(Abs(given) > 0x1p126, 0.25, Select(Abs(given) < 0x1p-126, 0x1p24, 1.0));
  const Value a = dividend * zoom;
  const Value b = given * zoom;
  const auto high = [](const Value& x) { return BitCast(Bits(x) & -4096, kFloat); };
  const Value q = a / b;
  const Value q1 = high(q);
  const Value q2 = q - q1;
  const Value b1 = high(b);
  const Value b2 = b - b1;
  const Value step = (a - q1 * b1 - q1 * b2 - q2 * b1 - q2 * b2) / b;
  const Value usual = Select((Abs(step) < Abs(q)) & (Abs(a) > 0x1p-100), q + step, q);
  const Value pole = Select(Equal(b, 0.0) & (Abs(a) > 0.0), kInfinity, kNan);
  return Select(Abs(b) > 0.0, usual, Signed(Signed(pole, a), b));
}

Value Exp(const Value& x) { return Apply(GLSLstd450Exp, {x}); }

Value Log(const Value& x) {
  const Value usual =
      Select(Abs(x - 1.0) < 0.25, Log1pNearZero(x - 1.0), Apply(GLSLstd450Log, {x}));
  return Select(x > 0.0, Select(x < kInfinity, usual, x), Select(Equal(x, 0.0), -kInfinity, kNan));
}

Value Sqrt(const Value& x) { return Select(x >= 0.0, Apply(GLSLstd450Sqrt, {x}), kNan); }

Value ApplyToFloats(Opcode opcode, const Value& a, const Value& b) {
  using enum Opcode;
  switch (opcode) {
    case kAdd:
      return a + b;
    case kSub:
      return a - b;
    case kMul:
      return a * b;
    case kDiv:
      return Divide(a, b);
    case kMod: {
      const Value rest = Remainder(a, b);
      return Select((Abs(rest) > 0.0) & (IsNegative(rest) ^ IsNegative(b)), rest + b, rest);
    }
    case kRem:
      return Remainder(a, b);
    case kPow:
      return Power(a, b);
    case kMin:
      return Select((a < b) | IsNan(a), a, b);
    case kMax:
      return Select((a > b) | IsNan(a), a, b);
    case kNeg:
      return -a;
    case kAbs:
      return Abs(a);
    case kSign:
      return Select(a > 0.0, 1.0, Select(a < 0.0, -1.0, a));
    case kEqual:
      return Equal(a, b);
    case kLess:
      return a < b;
    case kLessEqual:
      return a <= b;
    case kFloor:
      return Floor(a);
    case kCeil:
      return Apply(GLSLstd450Ceil, {a});
    case kRound:
      return Apply(GLSLstd450RoundEven, {a});
    case kSqrt: {
      // So that the root of a square is whole.
      const Value root = Sqrt(a);
      const Value whole = Apply(GLSLstd450RoundEven, {root});
      return Select(Equal(whole * whole, a), whole, root);
    }
    case kExp:
      return Exp(a);
    case kExpm1:
      return Expm1(a);
    case kLog:
      return Log(a);
    case kLog1p:
      return Log1p(a);
    case kErf:
      return Erf(a);
    case kSigmoid:
      return Sigmoid(a);
    case kTanh: {
      const Value e = Expm1(Abs(a) * -2.0);
      return Signed(Abs(e / (e + 2.0)), a);
    }
    case kGelu: {
      const Value tail = Erfc(Abs(a) * (1 / std::numbers::sqrt2)) * 0.5;
      return a * Select(a < 0.0, tail, 1.0 - tail);
    }
    case kGeluTanh:
      return a * Sigmoid(a * Fma(a * a, 1.5957691216057308 * 0.044715, 1.5957691216057308));
    case kSilu:
      return a * Sigmoid(a);
    case kHardSwish:
      return a * Min(Max((a + 3.0) * (1.0 / 6), 0.0), 1.0);
    case kSin:
      return Sine(a, 0);
    case kCos:
      return Sine(a, 1);
    case kTan:
      return Sine(a, 0) / Sine(a, 1);
    case kAsin:
      return Atan(a / Sqrt((1.0 - a) * (1.0 + a)));
    case kAcos:
      return Atan(Sqrt((1.0 - a) / (1.0 + a))) * 2.0;
    case kAtan:
      return Atan(a);
    case kSinh: {
      const Value e = Expm1(Abs(a));
      return Signed(Select(Abs(a) > 16.0, HalfExp(a), (e + e / (e + 1.0)) * 0.5), a);
    }
    case kCosh:
      return Fma(Exp(-Abs(a)), 0.5, HalfExp(a));
    case kAsinh: {
      const Value x = Abs(a);
      const Value near = Log1p(x + x * x / (Sqrt(Fma(x, x, 1.0)) + 1.0));
      return Signed(Select(x > 4096.0, Log(x) + std::numbers::ln2, near), a);
    }
    case kAcosh: {
      const Value near = Log1p(a - 1.0 + Sqrt((a - 1.0) * (a + 1.0)));
      return Select(a > 4096.0, Log(a) + std::numbers::ln2, Select(a >= 1.0, near, kNan));
    }
    case kAtanh:
      return Signed(Log1p(Abs(a) * 2.0 / (1.0 - Abs(a))) * 0.5, a);
    default:
      __builtin_trap();  // VerifyProgram admits nothing else on floats.
  }
}

}  // namespace tiercel::vulkan
