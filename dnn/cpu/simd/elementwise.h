#pragma once

#include "dnn/cpu/simd/math.h"
#include "dnn/cpu/simd/rare_math.h"

namespace tiercel::cpu::TIERCEL_ISA {

// X(opcode, operand count, result from a, b and c). Quantize serves float8, before its rounding.
// clang-format off
#define TIERCEL_FLOAT_LOOPS(X)                                                        \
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
  X(Tan, 1, Sinusoid<false>(a) / Sinusoid<true>(a))                                   \
  X(Asin, 1, Asin(a))                                                                 \
  X(Acos, 1, Acos(a))                                                                 \
  X(Atan, 1, Atan(a))                                                                 \
  X(Sinh, 1, Sinh(a))                                                                 \
  X(Cosh, 1, MeanOfExponentials(a, 1))                                                \
  X(Asinh, 1, Asinh(a))                                                               \
  X(Acosh, 1, Acosh(a))                                                               \
  X(Atanh, 1, Atanh(a))                                                               \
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

inline void LeakyRelu(float* x, int64_t count, float slope) {
  ForEachVector(count, [=](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA {
    const Vec value = lanes.Get(x + i);
    lanes.Put(IfThenElse(value < Splat(0), value * Splat(slope), value), x + i);
  });
}

inline void Swish(float* x, int64_t count, float slope) {
  ForEachVector(count, [=](int64_t i, auto lanes) TIERCEL_SIMD_LAMBDA {
    const Vec value = lanes.Get(x + i);
    lanes.Put(TimesSigmoid(value, value * Splat(slope)), x + i);
  });
}

}  // namespace tiercel::cpu::TIERCEL_ISA
