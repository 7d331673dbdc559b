#include "dnn/cpu/elementwise/map_loops.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>

#include "dnn/cpu/simd/number_types.h"
#include "dnn/cpu/simd/typed_kernels.h"

// Chooses an instruction's loops, and has those with no vector form: integer division and shifts,
// and the C library's rarer functions.

namespace tiercel::cpu {
namespace {

using enum Opcode;

template <class T, class Function>
ElementLoop On(Function /*function*/) {
  return [](const void* a, const void* b, const void* /*c*/, void* y, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      const T first = static_cast<const T*>(a)[i];
      if constexpr (std::is_invocable_v<Function, T>) {
        static_cast<T*>(y)[i] = Function()(first);
      } else {
        static_cast<T*>(y)[i] = Function()(first, static_cast<const T*>(b)[i]);
      }
    }
  };
}

template <class T>
T WithDivisorsSign(T remainder, T divisor) {
  if constexpr (std::is_unsigned_v<T>) {
    return remainder;
  } else {
    const bool differs = (remainder != 0) & ((remainder < 0) != (divisor < 0));
    return remainder + (differs ? divisor : -T{0});
  }
}

// Dividing the lowest integer by -1 would trap.
template <class T>
bool IsMinusOne(T x) {
  return std::is_signed_v<T> && x == static_cast<T>(-1);
}
template <class T>
T Quotient(T a, T b) {
  return b == 0 ? 0 : IsMinusOne(b) ? static_cast<T>(-static_cast<uint64_t>(a)) : a / b;
}
template <class T>
T Remainder(T a, T b) {
  return b == 0 || IsMinusOne(b) ? 0 : a % b;
}

[[gnu::noinline]] uint64_t Power(uint64_t base, uint64_t exponent, bool is_signed) {
  if (is_signed && static_cast<int64_t>(exponent) < 0 && base != 1 && base != UINT64_MAX) return 0;
  uint64_t result = 1;
  for (; exponent != 0; exponent /= 2, base *= base) {
    if (exponent % 2 != 0) result *= base;
  }
  return result;
}

template <class T>
T ShiftRight(T a, T b) {
  constexpr Signless<T> kLast = 8 * sizeof(T) - 1;
  const auto distance = static_cast<Signless<T>>(b);
  return std::is_unsigned_v<T> && distance > kLast ? 0 : a >> std::min(distance, kLast);
}

template <class Bits>
ElementLoop ShiftLeftLoop() {
  return On<Bits>([](Bits a, Bits b) { return b < 8 * sizeof(Bits) ? uint64_t{a} << b : 0; });
}

double Sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

// (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel.
double GeluTanh(double x) {
  return x * Sigmoid(std::sqrt(8 / std::numbers::pi) * (x + 0.044715 * x * x * x));
}

// clang-format off
ElementLoop LibraryLoop(Opcode opcode) {
  using T = double;
  switch (opcode) {
    case kPow: return On<T>([](T a, T b) { return std::pow(a, b); });
    case kExpm1: return On<T>([](T a) { return std::expm1(a); });
    case kLog1p: return On<T>([](T a) { return std::log1p(a); });
    case kErf: return On<T>([](T a) { return std::erf(a); });
    case kGelu: return On<T>([](T a) { return a * std::erfc(-a / std::numbers::sqrt2) / 2; });
    case kGeluTanh: return On<T>([](T a) { return GeluTanh(a); });
    case kSilu: return On<T>([](T a) { return a * Sigmoid(a); });
    case kHardSwish: return On<T>([](T a) { return a * std::clamp(a / 6 + 0.5, 0.0, 1.0); });
    case kSin: return On<T>([](T a) { return std::sin(a); });
    case kCos: return On<T>([](T a) { return std::cos(a); });
    case kTan: return On<T>([](T a) { return std::tan(a); });
    case kAsin: return On<T>([](T a) { return std::asin(a); });
    case kAcos: return On<T>([](T a) { return std::acos(a); });
    case kAtan: return On<T>([](T a) { return std::atan(a); });
    case kSinh: return On<T>([](T a) { return std::sinh(a); });
    case kCosh: return On<T>([](T a) { return std::cosh(a); });
    case kAsinh: return On<T>([](T a) { return std::asinh(a); });
    case kAcosh: return On<T>([](T a) { return std::acosh(a); });
    case kAtanh: return On<T>([](T a) { return std::atanh(a); });
    default: __builtin_trap();  // VerifyProgram admits nothing else on floats.
  }
}

template <class T>
ElementLoop ScalarLoop(Opcode opcode) {
  if constexpr (std::is_floating_point_v<T>) {
    switch (opcode) {
      case kMod: return On<T>([](T a, T b) { return WithDivisorsSign(std::fmod(a, b), b); });
      case kRem: return On<T>([](T a, T b) { return std::fmod(a, b); });
      default: return LibraryLoop(opcode);
    }
  } else {
    switch (opcode) {
      case kDiv: return On<T>([](T a, T b) { return Quotient(a, b); });
      case kMod: return On<T>([](T a, T b) { return WithDivisorsSign(Remainder(a, b), b); });
      case kRem: return On<T>([](T a, T b) { return Remainder(a, b); });
      case kPow: return On<T>([](T a, T b) { return Power(a, b, std::is_signed_v<T>); });
      case kShiftLeft: return ShiftLeftLoop<Signless<T>>();
      case kShiftRight: return On<T>([](T a, T b) { return ShiftRight(a, b); });
      case kAbs: return nullptr;  // Of an unsigned type.
      default: __builtin_trap();  // VerifyProgram admits nothing else on integers.
    }
  }
}
// clang-format on

ElementLoop FindLoop(const Microkernels& simd, Opcode opcode, DType type) {
  if (const ElementLoop loop = type == DType::kFloat32 ? simd.float_loop(opcode) : nullptr) {
    return loop;
  }
  if (const ElementLoop loop = simd.typed->instruction(opcode, type)) return loop;
  return WithNumberType(type, [=]<class T>(T) { return ScalarLoop<T>(opcode); });
}

InstructionLoops CastLoops(const Microkernels& simd, DType from, DType to) {
  return {.rounds_operand = TruncatesHalf(from, to) ? from : DType::kUndefined,
          .compute = simd.typed->cast(RegisterType(from), RegisterType(to)),
          .rounds_result = RegisterType(to) != to ? to : DType::kUndefined};
}

// 2 or 3 if the instruction is a power with that constant exponent, and otherwise 0.
int SmallExponent(ScalarProgram program, const Instruction& instruction) {
  const Instruction& exponent = program[instruction.operands[1]];
  if (instruction.opcode != kPow || exponent.opcode != kConstant) return 0;
  const double value = CastScalar(exponent.constant(), exponent.type, DType::kFloat64).real;
  return value == 2 || value == 3 ? static_cast<int>(value) : 0;
}

}  // namespace

DType RegisterType(DType type) {
  return IsFloat(type) && type != DType::kFloat64 ? DType::kFloat32 : type;
}

InstructionLoops FindLoops(const Microkernels& simd, ScalarProgram program,
                           Instruction& instruction) {
  const Opcode opcode = instruction.opcode;
  const DType stated = program[instruction.operands[opcode == kSelect ? 1 : 0]].type;
  const DType operand = RegisterType(stated);
  if (opcode == kCast) return CastLoops(simd, stated, instruction.type);
  if (opcode == kQuantize) {
    if (IsByte(instruction.type)) return {.compute = FindLoop(simd, opcode, instruction.type)};
    return {.compute = simd.float_loop(opcode), .rounds_result = instruction.type};
  }
  if (opcode == kDequantize && operand != DType::kFloat32) {
    return {.compute = simd.typed->cast(operand, DType::kFloat32),
            .finish = simd.float_loop(opcode)};
  }
  if (const int exponent = SmallExponent(program, instruction); exponent != 0) {
    instruction.operands[1] = instruction.operands[0];
    const ElementLoop multiply = FindLoop(simd, kMul, operand);
    return {.compute = multiply, .finish = exponent == 3 ? multiply : nullptr};
  }
  return {.compute = FindLoop(simd, opcode, operand)};
}

}  // namespace tiercel::cpu
