#include "dnn/cpu/elementwise/map_loops.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "dnn/core/elements.h"
#include "dnn/cpu/runtime/strided_copy.h"

// The loops that have no vector form: integers, casts, and the C library's rarer functions.

namespace tiercel::cpu {
namespace {

using enum Opcode;

template <class T, class Function>
void Loop(const void* a, const void* b, const void* c, void* y, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const T first = static_cast<const T*>(a)[i];
    if constexpr (std::is_invocable_v<Function, T>) {
      static_cast<std::invoke_result_t<Function, T>*>(y)[i] = Function()(first);
    } else if constexpr (std::is_invocable_v<Function, T, float, float>) {
      static_cast<std::invoke_result_t<Function, T, float, float>*>(y)[i] =
          Function()(first, static_cast<const float*>(b)[i], static_cast<const float*>(c)[i]);
    } else {
      static_cast<std::invoke_result_t<Function, T, T>*>(y)[i] =
          Function()(first, static_cast<const T*>(b)[i]);
    }
  }
}

template <class Function>
ElementLoop OnFloats(Function /*function*/) {
  return Loop<float, Function>;
}
template <class Function>
ElementLoop OnIntegers(Function /*function*/) {
  return Loop<int64_t, Function>;
}
// Unsigned arithmetic wraps.
template <class Function>
ElementLoop OnBits(Function /*function*/) {
  return Loop<uint64_t, Function>;
}

template <class T>
T WithDivisorsSign(T remainder, T divisor) {
  return remainder != 0 && (remainder < 0) != (divisor < 0) ? remainder + divisor : remainder;
}

// Dividing the lowest integer by -1 would trap.
uint64_t Quotient(int64_t a, int64_t b) {
  return b == 0 ? 0 : b == -1 ? -static_cast<uint64_t>(a) : a / b;
}
int64_t Remainder(int64_t a, int64_t b) { return b == 0 || b == -1 ? 0 : a % b; }

uint64_t Power(int64_t base, int64_t exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? (exponent % 2 != 0 ? base : 1) : 0;
  uint64_t result = 1;
  for (auto square = static_cast<uint64_t>(base); exponent > 0; exponent /= 2, square *= square) {
    if (exponent % 2 != 0) result *= square;
  }
  return result;
}

int64_t Truncate(float x) {
  if (std::fabs(x) < 0x1p63f) return static_cast<int64_t>(x);
  return std::isnan(x) ? 0 : x > 0 ? INT64_MAX : INT64_MIN;
}

float Truth(bool condition) { return condition ? 1 : 0; }

void SelectIntegers(const void* condition, const void* yes, const void* no, void* y,
                    int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const void* chosen = static_cast<const float*>(condition)[i] != 0 ? yes : no;
    static_cast<int64_t*>(y)[i] = static_cast<const int64_t*>(chosen)[i];
  }
}

void RoundToFloat8(const void* x, const void* /*b*/, const void* /*c*/, void* y, int64_t count) {
  uint8_t codes[256];
  for (int64_t i = 0; i < count; i += std::ssize(codes)) {
    const int64_t run = std::min<int64_t>(std::ssize(codes), count - i);
    CopyBlock({static_cast<const float*>(x) + i, DType::kFloat32, 0},
              {codes, DType::kFloat8E4M3Fn, 0}, 1, run);
    CopyBlock({codes, DType::kFloat8E4M3Fn, 0}, {static_cast<float*>(y) + i, DType::kFloat32, 0}, 1,
              run);
  }
}

// clang-format off
ElementLoop LibraryLoop(Opcode opcode) {
  switch (opcode) {
    case kMod: return OnFloats([](float a, float b) { return WithDivisorsSign(std::fmod(a, b), b); });
    case kRem: return OnFloats([](float a, float b) { return std::fmod(a, b); });
    case kPow: return OnFloats([](float a, float b) { return b == 2 ? a * a : std::pow(a, b); });
    case kTan: return OnFloats([](float a) { return std::tan(a); });
    case kAsin: return OnFloats([](float a) { return std::asin(a); });
    case kAcos: return OnFloats([](float a) { return std::acos(a); });
    case kAtan: return OnFloats([](float a) { return std::atan(a); });
    case kSinh: return OnFloats([](float a) { return std::sinh(a); });
    case kCosh: return OnFloats([](float a) { return std::cosh(a); });
    case kAsinh: return OnFloats([](float a) { return std::asinh(a); });
    case kAcosh: return OnFloats([](float a) { return std::acosh(a); });
    case kAtanh: return OnFloats([](float a) { return std::atanh(a); });
    default: __builtin_trap();  // VerifyProgram admits nothing else on floats.
  }
}

ElementLoop IntegerLoop(Opcode opcode) {
  switch (opcode) {
    case kSelect: return SelectIntegers;
    case kAdd: return OnBits([](uint64_t a, uint64_t b) { return a + b; });
    case kSub: return OnBits([](uint64_t a, uint64_t b) { return a - b; });
    case kMul: return OnBits([](uint64_t a, uint64_t b) { return a * b; });
    case kDiv: return OnIntegers([](int64_t a, int64_t b) { return Quotient(a, b); });
    case kMod: return OnIntegers([](int64_t a, int64_t b) { return WithDivisorsSign(Remainder(a, b), b); });
    case kRem: return OnIntegers([](int64_t a, int64_t b) { return Remainder(a, b); });
    case kPow: return OnIntegers([](int64_t a, int64_t b) { return Power(a, b); });
    case kMin: return OnIntegers([](int64_t a, int64_t b) { return std::min(a, b); });
    case kMax: return OnIntegers([](int64_t a, int64_t b) { return std::max(a, b); });
    case kNeg: return OnBits([](uint64_t a) { return -a; });
    case kAbs: return OnBits([](uint64_t a) { return static_cast<int64_t>(a) < 0 ? -a : a; });
    case kSign: return OnIntegers([](int64_t a) { return std::clamp<int64_t>(a, -1, 1); });
    case kEqual: return OnIntegers([](int64_t a, int64_t b) { return Truth(a == b); });
    case kLess: return OnIntegers([](int64_t a, int64_t b) { return Truth(a < b); });
    case kLessEqual: return OnIntegers([](int64_t a, int64_t b) { return Truth(a <= b); });
    case kAnd: return OnBits([](uint64_t a, uint64_t b) { return a & b; });
    case kOr: return OnBits([](uint64_t a, uint64_t b) { return a | b; });
    case kXor: return OnBits([](uint64_t a, uint64_t b) { return a ^ b; });
    case kNot: return OnBits([](uint64_t a) { return ~a; });
    case kShiftLeft: return OnBits([](uint64_t a, uint64_t b) { return b < 64 ? a << b : 0; });
    case kShiftRight: return OnIntegers([](int64_t a, uint64_t b) { return a >> std::min<uint64_t>(b, 63); });
    default: __builtin_trap();  // VerifyProgram admits nothing else on integers.
  }
}

template <class T>
ElementLoop Wrap() { return OnIntegers([](int64_t a) -> int64_t { return static_cast<T>(a); }); }

ElementLoop NarrowingLoop(DType type) {
  switch (type) {
    case DType::kInt8: return Wrap<int8_t>();
    case DType::kUint8: return Wrap<uint8_t>();
    case DType::kInt16: return Wrap<int16_t>();
    case DType::kUint16: return Wrap<uint16_t>();
    case DType::kInt32: return Wrap<int32_t>();
    case DType::kUint32: return Wrap<uint32_t>();
    case DType::kFloat16: return OnFloats([](float a) { return HalfToFloat(FloatToHalf(a)); });
    case DType::kBFloat16: return OnFloats([](float a) { return BFloatToFloat(FloatToBFloat(a)); });
    case DType::kFloat8E4M3Fn: return RoundToFloat8;
    case DType::kBool: return OnFloats([](float a) { return Truth(a != 0); });
    default: return nullptr;
  }
}
// clang-format on

// Through a double, as CastScalar rounds.
float ToFloat(int64_t x) { return static_cast<float>(static_cast<double>(x)); }

// With one zero point, a microkernel does it instead.
template <DType kType>
ElementLoop QuantizeToBytes() {
  return OnFloats([](float x, float scale, float zero) {
    const float steps = std::nearbyint(x / scale) + zero;
    return Truncate(std::clamp(steps, LowestQuantized(kType), HighestQuantized(kType)));
  });
}

InstructionLoops QuantizeLoops(const Microkernels& simd, DType to) {
  if (IsFloat8(to)) return {simd.float_loop(kQuantize), RoundToFloat8};
  return {to == DType::kInt8 ? QuantizeToBytes<DType::kInt8>() : QuantizeToBytes<DType::kUint8>()};
}

InstructionLoops CastLoops(DType from, DType to) {
  const ElementLoop narrow = NarrowingLoop(to);
  if (RegisterType(from) == RegisterType(to)) return {.compute = narrow};
  if (TruncatesHalf(from, to)) {
    return {from == DType::kFloat16
                ? OnFloats([](float a) { return Truncate(HalfToFloat(FloatToHalf(a))); })
                : OnFloats([](float a) { return Truncate(BFloatToFloat(FloatToBFloat(a))); }),
            narrow};
  }
  if (IsInteger(to)) return {OnFloats([](float a) { return Truncate(a); }), narrow};
  return {OnIntegers([](int64_t a) { return ToFloat(a); }), narrow};
}

}  // namespace

DType RegisterType(DType type) {
  if (type == DType::kFloat64 || type == DType::kUint64) return DType::kUndefined;
  return IsInteger(type) ? DType::kInt64 : DType::kFloat32;
}

InstructionLoops FindLoops(const Microkernels& simd, ScalarProgram program,
                           const Instruction& instruction) {
  const Opcode opcode = instruction.opcode;
  const DType operand = program[instruction.operands[opcode == kSelect ? 1 : 0]].type;
  if (opcode == kCast) return CastLoops(operand, instruction.type);
  if (opcode == kQuantize) return QuantizeLoops(simd, instruction.type);
  if (opcode == kDequantize && IsInteger(operand)) {
    return {
        OnIntegers([](int64_t q, float scale, float zero) { return (ToFloat(q) - zero) * scale; })};
  }
  if (IsInteger(operand)) {
    return {IntegerLoop(opcode), IsInteger(instruction.type) ? NarrowingLoop(operand) : nullptr};
  }
  const ElementLoop vector = simd.float_loop(opcode);
  return {vector != nullptr ? vector : LibraryLoop(opcode)};
}

}  // namespace tiercel::cpu
