#pragma once

#include "dnn/cpu/simd/math.h"

namespace tiercel::cpu::TIERCEL_ISA {

template <class Condition>
TIERCEL_SIMD_INLINE Vec Truth(Condition condition) {
  return IfThenElse(condition, Splat(1), Splat(0));
}

// X(opcode, operand count, result from a, b and c). The logical ones serve bool only, and
// Quantize serves float8, before its rounding.
// clang-format off
#define TIERCEL_FLOAT_LOOPS(X)                                                        \
  X(Select, 3, IfThenElse(a == Splat(0), c, b))                                       \
  X(Quantize, 3, Clamp(a / b + c, -448, 448))                                         \
  X(Dequantize, 3, (a - c) * b)                                                       \
  X(Add, 2, a + b)                                                                    \
  X(Sub, 2, a - b)                                                                    \
  X(Mul, 2, a * b)                                                                    \
  X(Div, 2, a / b)                                                                    \
  X(Min, 2, MinOrNaN(a, b))                                                           \
  X(Max, 2, MaxOrNaN(a, b))                                                           \
  X(Neg, 1, Neg(a))                                                                   \
  X(Abs, 1, Abs(a))                                                                   \
  X(Sign, 1, IfThenElse(Splat(0) < Abs(a), CopySign(Splat(1), a), a))                 \
  X(Equal, 2, Truth(a == b))                                                          \
  X(Less, 2, Truth(a < b))                                                            \
  X(LessEqual, 2, Truth(a <= b))                                                      \
  X(And, 2, a * b)                                                                    \
  X(Or, 2, AtLeast(a, b))                                                             \
  X(Xor, 2, Abs(a - b))                                                               \
  X(Not, 1, Splat(1) - a)                                                             \
  X(Floor, 1, Floor(a))                                                               \
  X(Ceil, 1, Ceil(a))                                                                 \
  X(Round, 1, Round(a))                                                               \
  X(Sqrt, 1, Sqrt(a))                                                                 \
  X(Exp, 1, Exp(a))                                                                   \
  X(Expm1, 1, Expm1(a))                                                               \
  X(Log, 1, Log(a))                                                                   \
  X(Log1p, 1, Log1p(a))                                                               \
  X(Sin, 1, Sinusoid<false>(a))                                                       \
  X(Cos, 1, Sinusoid<true>(a))                                                        \
  X(Erf, 1, Erf(a))                                                                   \
  X(Sigmoid, 1, TimesSigmoid(Splat(1), a))                                            \
  X(Tanh, 1, Tanh(a))                                                                 \
  X(Gelu, 1, Gelu(a))                                                                 \
  X(GeluTanh, 1, GeluTanh(a))                                                         \
  X(Silu, 1, TimesSigmoid(a, a))                                                      \
  X(HardSwish, 1, a * Clamp(MulAdd(a, Splat(1.0f / 6), Splat(0.5f)), 0, 1))
// clang-format on

template <int kOperands, class Function>
void Loop(const void* a, const void* b, const void* c, void* y, int64_t count) {
  ForEachVector(count, [=](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA {
    const Vec first = lanes.Get(static_cast<const float*>(a) + i);
    const Vec second = kOperands > 1 ? lanes.Get(static_cast<const float*>(b) + i) : first;
    const Vec third = kOperands > 2 ? lanes.Get(static_cast<const float*>(c) + i) : first;
    lanes.Put(Function()(first, second, third), static_cast<float*>(y) + i);
  });
}

inline ElementLoop FindFloatLoop(Opcode opcode) {
  switch (opcode) {
#define TIERCEL_FLOAT_LOOP_CASE(name, operands, result)                             \
  case Opcode::k##name: {                                                           \
    const auto function = [](Vec a, [[maybe_unused]] Vec b, [[maybe_unused]] Vec c) \
                              TIERCEL_SIMD_LAMBDA { return result; };               \
    return Loop<operands, decltype(function)>;                                      \
  }
    TIERCEL_FLOAT_LOOPS(TIERCEL_FLOAT_LOOP_CASE)
#undef TIERCEL_FLOAT_LOOP_CASE
    default:
      return nullptr;
  }
}

inline void ScaleAndClamp(float* x, int64_t count, float scale, float low, float high) {
  ForEachVector(count, [=](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA {
    lanes.Put(Clamp(lanes.Get(x + i) * Splat(scale), low, high), x + i);
  });
}

}  // namespace tiercel::cpu::TIERCEL_ISA
