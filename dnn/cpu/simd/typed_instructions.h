#pragma once

#include "dnn/cpu/simd/double_math.h"
#include "dnn/cpu/simd/typed_loop.h"

// Map's instructions on every type. Each function is a template of its own, so that the types which
// share an element type share the loop.

namespace tiercel::cpu::TIERCEL_ISA {

// X(name, result's type, parameters, result)
// clang-format off
#define TIERCEL_TYPED_FUNCTIONS(X)                                                     \
  X(Select, T, (uint8_t a, T b, T c), a != 0 ? b : c)                                  \
  X(Equal, uint8_t, (T a, T b), a == b)                                                \
  X(Less, uint8_t, (T a, T b), a < b)                                                  \
  X(LessEqual, uint8_t, (T a, T b), a <= b)                                            \
  X(Sub, T, (T a, T b), a - b)                                                         \
  X(Neg, T, (T a), -a)                                                                 \
  X(Sign, T, (T a), a > 0 ? T{1} : std::is_signed_v<T> && a != 0 && a == a ? T(-1) : a) \
  X(Magnitude, Signless<T>, (T a), a < 0 ? -Signless<T>(a) : Signless<T>(a))           \
  X(And, T, (T a, T b), a & b)                                                         \
  X(Or, T, (T a, T b), a | b)                                                          \
  X(Xor, T, (T a, T b), a ^ b)                                                         \
  X(Not, T, (T a), ~a)                                                                 \
  X(IsZero, uint8_t, (T a), a == 0)                                                    \
  X(Div, T, (T a, T b), a / b)                                                         \
  X(Abs, T, (T a), __builtin_fabs(a))                                                  \
  X(Floor, T, (T a), __builtin_floor(a))                                               \
  X(Ceil, T, (T a), __builtin_ceil(a))                                                 \
  X(Round, T, (T a), __builtin_nearbyint(a))                                           \
  X(Sqrt, T, (T a), __builtin_sqrt(a))                                                 \
  X(Exp, T, (T a), doubles::Exp(a))                                                    \
  X(Log, T, (T a), doubles::Log(a))                                                    \
  X(Tanh, T, (T a), doubles::Tanh(a))                                                  \
  X(Sigmoid, T, (T a), 1 / (1 + doubles::Exp(-a)))
// clang-format on

namespace typed {

// NOLINTBEGIN(bugprone-macro-parentheses, misc-redundant-expression)
#define TIERCEL_TYPED_FUNCTION(name, Result, parameters, result) \
  template <class T>                                             \
  struct name {                                                  \
    TIERCEL_ALWAYS_INLINE Result operator() parameters const {   \
      return static_cast<Result>(result);                        \
    }                                                            \
  };
TIERCEL_TYPED_FUNCTIONS(TIERCEL_TYPED_FUNCTION)
#undef TIERCEL_TYPED_FUNCTION
// NOLINTEND(bugprone-macro-parentheses, misc-redundant-expression)

}  // namespace typed

template <template <class> class Function, class T>
inline constexpr ElementLoop kLoopOf = TypedLoop<Function<T>, T>;

// Through doubles, a float's power is as exact as the C library's. A square is the exact product.
struct FloatPow {
  TIERCEL_ALWAYS_INLINE float operator()(float base, float exponent) const {
    const double a = base;
    const double b = exponent;
    const double size = __builtin_fabs(a);
    const double power = ((b == 0) | (size == 1)) ? 1 : doubles::Exp(b * doubles::Log(size));
    // Adding and subtracting 2^52 rounds to a whole number. Every float from 2^24 up is even.
    const double small = __builtin_fabs(b) < 0x1p24 ? __builtin_fabs(b) : 0;
    const bool whole = small + 0x1p52 - 0x1p52 == small;
    const bool even = small + 0x1p53 - 0x1p53 == small;
    const double with_sign = (whole & !even) ? __builtin_copysign(power, a) : power;
    const bool undefined =
        ((a < 0) & (size < doubles::kInfinity) & !whole) | ((a == -1) & __builtin_isnan(b));
    const double result = undefined ? __builtin_nan("") : with_sign;
    return static_cast<float>(b == 2 ? a * a : result);
  }
};

template <class Byte>
struct QuantizeTo {
  TIERCEL_ALWAYS_INLINE Byte operator()(float x, float scale, float zero) const {
    constexpr float kLow = std::is_signed_v<Byte> ? INT8_MIN : 0;
    const float steps = __builtin_nearbyintf(x / scale) + zero;
    const float clamped = steps < kLow ? kLow : steps > kLow + UINT8_MAX ? kLow + UINT8_MAX : steps;
    return static_cast<Byte>(static_cast<int32_t>(__builtin_isnan(steps) ? 0 : clamped));
  }
};

// clang-format off
inline ElementLoop FindDoubleLoop(Opcode opcode) {
  switch (opcode) {
    case Opcode::kDiv: return kLoopOf<typed::Div, double>;
    case Opcode::kAbs: return kLoopOf<typed::Abs, double>;
    case Opcode::kFloor: return kLoopOf<typed::Floor, double>;
    case Opcode::kCeil: return kLoopOf<typed::Ceil, double>;
    case Opcode::kRound: return kLoopOf<typed::Round, double>;
    case Opcode::kSqrt: return kLoopOf<typed::Sqrt, double>;
    case Opcode::kExp: return kLoopOf<typed::Exp, double>;
    case Opcode::kLog: return kLoopOf<typed::Log, double>;
    case Opcode::kTanh: return kLoopOf<typed::Tanh, double>;
    case Opcode::kSigmoid: return kLoopOf<typed::Sigmoid, double>;
    default: return nullptr;
  }
}

// Doubles divide int32 exactly, and in vectors. Dividing by 0 gives 0, and by -1 wraps.
struct Quotient {
  TIERCEL_ALWAYS_INLINE int32_t operator()(int32_t a, int32_t b) const {
    const bool small = b == 0 || b == -1;
    const auto quotient = static_cast<int32_t>(a / static_cast<double>(small ? 1 : b));
    return static_cast<int32_t>(static_cast<uint32_t>(quotient) * (small ? b : 1));
  }
};

template <class T>
ElementLoop FindIntegerLoop(Opcode opcode) {
  using Bits = Signless<T>;
  switch (opcode) {
    case Opcode::kAnd: return kLoopOf<typed::And, Bits>;
    case Opcode::kOr: return kLoopOf<typed::Or, Bits>;
    case Opcode::kXor: return kLoopOf<typed::Xor, Bits>;
    case Opcode::kNot: return kLoopOf<typed::Not, Bits>;
    default: break;
  }
  if constexpr (sizeof(T) == 1) {
    if (opcode == Opcode::kQuantize) return TypedLoop<QuantizeTo<T>, float>;
  }
  if constexpr (std::is_same_v<T, int32_t>) {
    if (opcode == Opcode::kDiv) return TypedLoop<Quotient, T>;
  }
  if constexpr (std::is_signed_v<T>) {
    if (opcode == Opcode::kAbs) return kLoopOf<typed::Magnitude, T>;
  }
  return nullptr;
}

template <class T>
ElementLoop FindLoopOn(Opcode opcode) {
  using Bits = Signless<T>;
  using Moved = std::conditional_t<sizeof(T) == 8, uint64_t, std::conditional_t<sizeof(T) == 4, uint32_t, Bits>>;
  switch (opcode) {
    case Opcode::kSelect: return TypedLoop<typed::Select<Moved>, uint8_t, Moved>;
    case Opcode::kEqual: return kLoopOf<typed::Equal, Bits>;
    case Opcode::kLess: return kLoopOf<typed::Less, T>;
    case Opcode::kLessEqual: return kLoopOf<typed::LessEqual, T>;
    default: break;
  }
  if constexpr (std::is_same_v<T, float>) {
    return opcode == Opcode::kPow ? TypedLoop<FloatPow, float> : nullptr;
  } else {
    switch (opcode) {
      case Opcode::kAdd: return TypedLoop<Sum, Bits>;
      case Opcode::kMul: return TypedLoop<Product, Bits>;
      case Opcode::kMax: return TypedLoop<Extreme<true>, T>;
      case Opcode::kMin: return TypedLoop<Extreme<false>, T>;
      case Opcode::kSub: return kLoopOf<typed::Sub, Bits>;
      case Opcode::kNeg: return kLoopOf<typed::Neg, Bits>;
      case Opcode::kSign: return kLoopOf<typed::Sign, T>;
      default: break;
    }
    if constexpr (std::is_integral_v<T>) return FindIntegerLoop<T>(opcode);
    return FindDoubleLoop(opcode);
  }
}
// clang-format on

inline ElementLoop FindInstructionLoop(Opcode opcode, DType operand) {
  if (operand == DType::kBool && opcode == Opcode::kNot) return kLoopOf<typed::IsZero, uint8_t>;
  return WithNumberType<kIsFullBuild>(operand, [=]<class T>(T) { return FindLoopOn<T>(opcode); });
}

}  // namespace tiercel::cpu::TIERCEL_ISA
