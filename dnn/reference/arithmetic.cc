#include "dnn/reference/arithmetic.h"

#include <cmath>
#include <limits>
#include <numbers>

namespace tiercel::reference {
namespace {

using enum Opcode;

double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// clang-format off
double ApplyReal(Opcode opcode, double a, double b) {
  switch (opcode) {
    case kAdd: return a + b;
    case kSub: return a - b;
    case kMul: return a * b;
    case kDiv: return a / b;
    case kMod: {
      const double rest = std::fmod(a, b);
      return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    }
    case kRem: return std::fmod(a, b);
    case kPow: return std::pow(a, b);
    case kMin: return a < b || std::isnan(a) ? a : b;
    case kMax: return a > b || std::isnan(a) ? a : b;
    case kNeg: return -a;
    case kAbs: return std::fabs(a);
    case kSign: return a > 0 ? 1 : a < 0 ? -1 : a;
    case kFloor: return std::floor(a);
    case kCeil: return std::ceil(a);
    case kRound: return std::nearbyint(a);
    case kSqrt: return std::sqrt(a);
    case kExp: return std::exp(a);
    case kExpm1: return std::expm1(a);
    case kLog: return std::log(a);
    case kLog1p: return std::log1p(a);
    case kErf: return std::erf(a);
    case kSigmoid: return Sigmoid(a);
    case kTanh: return std::tanh(a);
    case kGelu: return a * std::erfc(-a / std::numbers::sqrt2) / 2;
    // (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel.
    case kGeluTanh: return a * Sigmoid(std::sqrt(8 / std::numbers::pi) * (a + 0.044715 * a * a * a));
    case kSilu: return a * Sigmoid(a);
    case kHardSwish: return a * std::fmin(std::fmax(a / 6 + 0.5, 0), 1);
    case kSin: return std::sin(a);
    case kCos: return std::cos(a);
    case kTan: return std::tan(a);
    case kAsin: return std::asin(a);
    case kAcos: return std::acos(a);
    case kAtan: return std::atan(a);
    case kSinh: return std::sinh(a);
    case kCosh: return std::cosh(a);
    case kAsinh: return std::asinh(a);
    case kAcosh: return std::acosh(a);
    case kAtanh: return std::atanh(a);
    default: __builtin_trap();  // VerifyProgram admits nothing else on floats.
  }
}
// clang-format on

// Integers are computed as their bits, in unsigned arithmetic, which wraps.
class IntegerType {
 public:
  explicit IntegerType(DType type) : type_(type), signed_(IsSignedInteger(type)) {}

  // clang-format off
  uint64_t Apply(Opcode opcode, uint64_t a, uint64_t b) const {
    switch (opcode) {
      case kAdd: return a + b;
      case kSub: return a - b;
      case kMul: return a * b;
      case kDiv: return Quotient(a, b);
      case kMod: {
        const uint64_t rest = Remainder(a, b);
        return rest != 0 && Negative(rest) != Negative(b) ? rest + b : rest;
      }
      case kRem: return Remainder(a, b);
      case kPow: return Power(a, b);
      case kMin: return Less(a, b) ? a : b;
      case kMax: return Less(a, b) ? b : a;
      case kNeg: return -a;
      case kAbs: return Magnitude(a);
      case kSign: return Negative(a) ? UINT64_MAX : a != 0;
      case kEqual: return a == b;
      case kLess: return Less(a, b);
      case kLessEqual: return !Less(b, a);
      case kAnd: return a & b;
      case kOr: return a | b;
      case kXor: return a ^ b;
      case kNot: return type_ == DType::kBool ? a == 0 : ~a;
      case kShiftLeft: return b < Width() ? a << b : 0;
      case kShiftRight: return Negative(a) ? ~ShiftRight(~a, b) : ShiftRight(a, b);
      default: __builtin_trap();  // VerifyProgram admits nothing else on integers.
    }
  }
  // clang-format on

 private:
  uint64_t Width() const { return 8 * SizeOf(type_); }
  bool Negative(uint64_t a) const { return signed_ && static_cast<int64_t>(a) < 0; }
  bool Less(uint64_t a, uint64_t b) const {
    return Negative(a) != Negative(b) ? Negative(a) : a < b;
  }
  uint64_t Magnitude(uint64_t a) const { return Negative(a) ? -a : a; }
  uint64_t ShiftRight(uint64_t a, uint64_t b) const { return b < Width() ? a >> b : 0; }

  uint64_t Quotient(uint64_t a, uint64_t b) const {
    const uint64_t magnitude = b == 0 ? 0 : Magnitude(a) / Magnitude(b);
    return Negative(a) != Negative(b) ? -magnitude : magnitude;
  }
  uint64_t Remainder(uint64_t a, uint64_t b) const { return b == 0 ? 0 : a - Quotient(a, b) * b; }

  uint64_t Power(uint64_t base, uint64_t exponent) const {
    if (Negative(exponent) && Magnitude(base) != 1) return 0;
    uint64_t result = 1;
    for (; exponent != 0; exponent >>= 1, base *= base) {
      if ((exponent & 1) != 0) result *= base;
    }
    return result;
  }

  DType type_;
  bool signed_;
};

Scalar InFloat32(Opcode opcode, Scalar a, Scalar b = {}) {
  return Narrow(Apply(opcode, DType::kFloat32, a, b), DType::kFloat32);
}

Scalar Quantize(Scalar x, Scalar scale, Scalar zero, DType type) {
  x = InFloat32(kDiv, x, scale);
  x = InFloat32(kAdd, IsByte(type) ? InFloat32(kRound, x) : x, zero);
  x = InFloat32(kMin, InFloat32(kMax, x, {LowestQuantized(type)}), {HighestQuantized(type)});
  return CastScalar(x, DType::kFloat32, type);
}

Scalar Dequantize(Scalar q, DType type, Scalar scale, Scalar zero) {
  return InFloat32(kMul, InFloat32(kSub, CastScalar(q, type, DType::kFloat32), zero), scale);
}

}  // namespace

Scalar Apply(Opcode opcode, DType type, Scalar a, Scalar b) {
  if (!IsFloat(type)) {
    return {.integer = static_cast<int64_t>(IntegerType(type).Apply(opcode, a.integer, b.integer))};
  }
  if (opcode == kEqual) return {.integer = a.real == b.real};
  if (opcode == kLess) return {.integer = a.real < b.real};
  if (opcode == kLessEqual) return {.integer = a.real <= b.real};
  return {.real = ApplyReal(opcode, a.real, b.real)};
}

Scalar Combined(Combine combine, DType type, Scalar held, Scalar update) {
  if (combine == Combine::kReplace) return update;
  constexpr Opcode kOpcodes[] = {kAdd, kMul, kMax, kMin};
  return Apply(kOpcodes[static_cast<int>(combine) - 1], type, held, update);
}

Scalar Lowest(DType type) {
  if (IsFloat(type)) return {.real = -std::numeric_limits<double>::infinity()};
  return {.integer = IsSignedInteger(type) ? INT64_MIN >> (64 - 8 * SizeOf(type)) : 0};
}

Scalar Highest(DType type) {
  if (IsFloat(type)) return {.real = std::numeric_limits<double>::infinity()};
  return Narrow({.integer = ~Lowest(type).integer}, type);
}

Scalar Narrow(Scalar value, DType type) {
  if (type == DType::kFloat64) return value;
  if (IsFloat(type)) return {.real = static_cast<float>(value.real)};
  return CastScalar(value, DType::kInt64, type);
}

Scalar Interpreter::Run() {
  for (size_t i = 0; i < program_.size(); ++i) registers_[i] = Execute(program_[i]);
  return registers_[program_.size() - 1];
}

Scalar Interpreter::Execute(const Instruction& instruction) const {
  const Scalar a = registers_[instruction.operands[0]];
  const Scalar b = registers_[instruction.operands[1]];
  const DType operand_type = program_[instruction.operands[0]].type;
  switch (instruction.opcode) {
    case kInput:
      return inputs_[instruction.immediate];
    case kConstant:
      return instruction.constant();
    case kCast:
      return CastScalar(TruncatesHalf(operand_type, instruction.type)
                            ? CastScalar(a, DType::kFloat32, operand_type)
                            : a,
                        operand_type, instruction.type);
    case kQuantize:
      return Quantize(a, b, registers_[instruction.operands[2]], instruction.type);
    case kDequantize:
      return Dequantize(a, operand_type, b, registers_[instruction.operands[2]]);
    case kSelect:
      return a.integer != 0 ? b : registers_[instruction.operands[2]];
    default:
      return Narrow(Apply(instruction.opcode, operand_type, a, b), instruction.type);
  }
}

}  // namespace tiercel::reference
