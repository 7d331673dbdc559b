#include "serialization/mge/lowerings/formulas.h"

#include <algorithm>
#include <limits>
#include <numbers>

#include "serialization/mge/operators.h"

namespace tiercel::mge {
namespace {

using enum Opcode;
using enum fb::Mode;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

constexpr std::pair<fb::Mode, Opcode> kInstructions[] = {{Abs, kAbs},
                                                         {Acos, kAcos},
                                                         {Acosh, kAcosh},
                                                         {Add, kAdd},
                                                         {And, kAnd},
                                                         {Asin, kAsin},
                                                         {Asinh, kAsinh},
                                                         {Atanh, kAtanh},
                                                         {Cos, kCos},
                                                         {Cosh, kCosh},
                                                         {Div, kDiv},
                                                         {IsEqual, kEqual},
                                                         {Erf, kErf},
                                                         {Exp, kExp},
                                                         {Expm1, kExpm1},
                                                         {Gelu, kGelu},
                                                         {HardSwish, kHardSwish},
                                                         {Less, kLess},
                                                         {LessEqual, kLessEqual},
                                                         {Log, kLog},
                                                         {Log1p, kLog1p},
                                                         {Larger, kMax},
                                                         {Smaller, kMin},
                                                         {Mul, kMul},
                                                         {Negate, kNeg},
                                                         {Not, kNot},
                                                         {Or, kOr},
                                                         {Pow, kPow},
                                                         {ShiftLeft, kShiftLeft},
                                                         {ShiftRight, kShiftRight},
                                                         {Sigmoid, kSigmoid},
                                                         {Sign, kSign},
                                                         {Silu, kSilu},
                                                         {Sin, kSin},
                                                         {Sinh, kSinh},
                                                         {Sqrt, kSqrt},
                                                         {Sub, kSub},
                                                         {Tan, kTan},
                                                         {Tanh, kTanh},
                                                         {Xor, kXor}};

Tensor LogAddExp(Tensor x, const TensorOrNumber& y) {
  const Tensor high = Max(x, y);
  return high + Apply(kLog1p, Apply(kExp, Min(x, y) - high));
}

Tensor ArcTangent(Tensor y, Tensor x) {
  // The reciprocal tells -0 from 0.
  const auto is_negative = [](Tensor a) { return (a < 0) | (1 / a < 0); };
  const Tensor angle = Apply(kAtan, Select(Equal(y, 0), 0, Apply(kAbs, y / x)));
  const Tensor upper = Select(is_negative(x), std::numbers::pi - angle, angle);
  return Select(is_negative(y), -upper, upper);
}

// Of float64. Winitzki's formula is within 0.2%, and each Newton step squares the error.
Tensor InverseErf(Tensor x) {
  constexpr double kShape = 0.147;
  const Tensor logarithm = Apply(kLog1p, -(x * x));
  const Tensor middle = logarithm / 2 + 2 / (std::numbers::pi * kShape);
  const Tensor root = Apply(kSqrt, middle * middle - logarithm / kShape);
  Tensor y = Apply(kSign, x) * Apply(kSqrt, Max(root - middle, 0));
  for (int step = 0; step < 2; ++step) {
    y = y - (Apply(kErf, y) - x) * Apply(kExp, y * y) * (0.5 / std::numbers::inv_sqrtpi);
  }
  return Select(Equal(Apply(kAbs, x), 1), x * kInfinity, y);
}

// Past this, 1 - erf in float64 has lost digits that float32 would show.
constexpr double kErfcTail = 4;
constexpr double kErfcAtTail = 1.5417e-8;

// erfc(x) * exp(x * x) from kErfcTail on, by Laplace's continued fraction, to 1e-9.
Tensor ScaledErfcTail(Tensor x) {
  Tensor divisor = x;
  for (int term = 10; term > 0; --term) divisor = x + (term / 2.0) / divisor;
  return std::numbers::inv_sqrtpi / divisor;
}

// Of float64.
Tensor ComplementaryErf(Tensor x) {
  return Select(x < kErfcTail, 1 - Apply(kErf, x), Apply(kExp, -(x * x)) * ScaledErfcTail(x));
}

// Of float64. In the tail, each step of y = sqrt(log(ScaledErfcTail(y) / q)) gains a factor of 30.
Tensor InverseComplementaryErf(Tensor q) {
  const Tensor logarithm = Apply(kLog, q);
  Tensor y = Apply(kSqrt, -logarithm - 2);
  for (int step = 0; step < 4; ++step) y = Apply(kSqrt, Apply(kLog, ScaledErfcTail(y)) - logarithm);
  return Select((0 < q) & (q < kErfcAtTail), y, InverseErf(1 - q));
}

// Twice the product's high half, rounded and saturated.
Tensor HighHalf(Tensor x, Tensor y) {
  if (!IsSignedInteger(x.type())) Invalid("expected signed integers, found %s", NameOf(x.type()));
  const int64_t unit = int64_t{1} << (8 * SizeOf(x.type()) - 1);
  const Tensor product = x.Cast(DType::kInt64) * y.Cast(DType::kInt64);
  const Tensor nudged = product + Select(product < 0, 1 - unit / 2, unit / 2);
  return Min(nudged / unit, unit - 1).Cast(x.type());
}

}  // namespace

// clang-format off
Tensor ApplyMode(fb::Mode mode, const Tensors& operands) {
  const auto operand = [&](size_t index) {
    if (index >= operands.size()) Invalid("expected more than %zu inputs", operands.size());
    return operands[index];
  };
  const Tensor x = operand(0);
  const auto y = [&] { return operand(1); };
  const auto z = [&] { return operand(2); };
  const auto precise = [&] { return x.Cast(DType::kFloat64); };
  const bool whole = !IsFloat(x.type());

  for (const auto& [simple, opcode] : kInstructions) {
    if (mode == simple) return OperandCount(opcode) == 1 ? Apply(opcode, x) : Apply(opcode, x, y());
  }
  switch (mode) {
    case Relu: return Max(x, 0);
    case Relu6: return Clamp(x, 0, 6);
    case Prelu: return Select(0 < x, x, x * y());
    case Clip: return Clamp(x, y(), z());
    case HardSigmoid: return Clamp(x / 6 + 0.5, 0, 1);
    case Softplus: return LogAddExp(x, 0);
    case LogSigmoid: return -LogAddExp(-x, 0);
    case LogSumExp: return LogAddExp(x, y());
    case FastTanh: return x * (x * x + 27) / (x * x * 9 + 27);
    case Square: return x * x;
    case Ceil: return whole ? x : Apply(kCeil, x);
    case Floor: return whole ? x : Apply(kFloor, x);
    case Round: return whole ? x : RoundAway(x);
    case Mod: return Apply(whole ? kMod : kRem, x, y());
    case FloorDiv: return whole ? (x - Apply(kMod, x, y())) / y() : Apply(kFloor, x / y());
    case RoundedHighHalf: return HighHalf(x, y());
    case Atan2: return ArcTangent(x, y());
    case Erfc: return ComplementaryErf(precise()).Cast(x.type());
    case ErfInv: return InverseErf(precise()).Cast(x.type());
    case ErfcInv: return InverseComplementaryErf(precise()).Cast(x.type());
    case Unequal: return !Equal(x, y());
    case IsNan: return !Equal(x, x);
    case IsInf: return Equal(Apply(kAbs, x), kInfinity);
    case IfPositive: return Select(0 < x, y(), 0);
    case IfLess: return Select(x < y(), z(), 0);
    case IfLessEqual: return Select(x <= y(), z(), 0);
    case MulAdd3: return x * y() + z();
    case MulAdd4: return x * y() + z() * operand(3);
    case AddRelu: return Max(x + y(), 0);
    case AddSigmoid: return Apply(kSigmoid, x + y());
    case AddTanh: return Apply(kTanh, x + y());
    case AddHardSwish: return Apply(kHardSwish, x + y());
    default: break;
  }
  if (mode < fb::Mode::MAX) RefuseTraining(fb::EnumNameMode(mode));
  Unsupported("expected a supported mode, found mode %u", static_cast<unsigned>(mode));
}
// clang-format on

bool IsExact(fb::Mode mode) {
  constexpr fb::Mode kExact[] = {Abs,     Add,         AddRelu,    Ceil, Floor,     FloorDiv,
                                 IfLess,  IfLessEqual, IfPositive, Less, LessEqual, Mul,
                                 MulAdd3, MulAdd4,     Negate,     Relu, Round,     Sub,
                                 IsEqual, Larger,      Smaller};
  return std::ranges::count(kExact, mode) > 0;
}

}  // namespace tiercel::mge
