#pragma once

#include "dnn/cuda/device/elements.cuh"

// The instructions of dnn/core/scalar_program.h, by name, on the types that they are computed in.

namespace tiercel::cuda::scalar {

template <class T>
constexpr bool IsNegative(T a) {
  return kIsSigned<T> && static_cast<int64_t>(a) < 0;
}

template <class T>
T Lowest() {
  if constexpr (kIsFloat<T>) {
    return -__int_as_float(0x7f800000);
  } else {
    return kIsSigned<T> ? static_cast<T>(uint64_t{1} << (8 * sizeof(T) - 1)) : T(0);
  }
}
template <class T>
T Highest() {
  if constexpr (kIsFloat<T>) {
    return -Lowest<T>();
  } else {
    return static_cast<T>(~static_cast<uint64_t>(Lowest<T>()));
  }
}

template <class Stored, class T>
Wide<Stored> Cast(T a) {
  using To = Wide<Stored>;
  if constexpr (kIsFloat<T> && !kIsFloat<To> && !kSame<To, bool>) {
    if (a != a) return 0;
    return static_cast<To>(kSame<To, uint64_t> ? __double2ull_rz(a) : __double2ll_rz(a));
  } else {
    return Widen(Narrow<Stored>(a));
  }
}

// Integers go through unsigned arithmetic, which wraps. Floats round after each instruction, as on
// the host, where a fused multiply-add could tip a later Floor.
template <class T>
T Add(T a, T b) {
  return static_cast<T>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}
template <class T>
T Sub(T a, T b) {
  return static_cast<T>(static_cast<uint64_t>(a) - static_cast<uint64_t>(b));
}
template <class T>
T Mul(T a, T b) {
  return static_cast<T>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}
inline float Add(float a, float b) { return __fadd_rn(a, b); }
inline float Sub(float a, float b) { return __fsub_rn(a, b); }
inline float Mul(float a, float b) { return __fmul_rn(a, b); }
inline double Add(double a, double b) { return __dadd_rn(a, b); }
inline double Sub(double a, double b) { return __dsub_rn(a, b); }
inline double Mul(double a, double b) { return __dmul_rn(a, b); }

template <class T>
T Neg(T a) {
  return kIsFloat<T> ? static_cast<T>(-a) : Sub(T(0), a);
}

template <class T>
T Div(T a, T b) {
  if constexpr (!kIsFloat<T>) {
    if (b == 0) return 0;
    if (kIsSigned<T> && b == T(-1)) return Neg(a);
  }
  return a / b;
}

template <class T>
T Rem(T a, T b) {
  if constexpr (kIsFloat<T>) {
    return fmod(a, b);
  } else {
    return b == 0 ? T(0) : Sub(a, Mul(Div(a, b), b));
  }
}

template <class T>
T Mod(T a, T b) {
  const T rest = Rem(a, b);
  return kIsSigned<T> && rest != 0 && (rest > 0) != (b > 0) ? Add(rest, b) : rest;
}

template <class T>
T Abs(T a) {
  if constexpr (kIsFloat<T>) {
    return fabs(a);
  } else {
    return IsNegative(a) ? Neg(a) : a;
  }
}

template <class T>
T Pow(T base, T exponent) {
  if constexpr (kIsFloat<T>) {
    return pow(base, exponent);
  } else {
    if (IsNegative(exponent) && Abs(base) != 1) return 0;
    T result = 1;
    for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1) {
      if (bits & 1) result = Mul(result, base);
      base = Mul(base, base);
    }
    return result;
  }
}

template <class T>
T Not(T a) {
  return kSame<T, bool> ? static_cast<T>(!a) : static_cast<T>(~static_cast<uint64_t>(a));
}

template <class T>
T ShiftLeft(T a, T b) {
  return static_cast<uint64_t>(b) < 8 * sizeof(T) ? static_cast<T>(static_cast<uint64_t>(a) << b)
                                                  : T(0);
}
template <class T>
T ShiftRight(T a, T b) {
  return static_cast<T>(static_cast<uint64_t>(b) < 8 * sizeof(T) ? a >> b : IsNegative(a) ? -1 : 0);
}

// clang-format off
template <class T> T Select(bool condition, T a, T b) { return condition ? a : b; }
template <class T> T Min(T a, T b) { return a < b || a != a ? a : b; }
template <class T> T Max(T a, T b) { return a > b || a != a ? a : b; }
template <class T> T Sign(T a) { return a > 0 ? T(1) : a == 0 || a != a ? a : T(-1); }
template <class T> bool Equal(T a, T b) { return a == b; }
template <class T> bool Less(T a, T b) { return a < b; }
template <class T> bool LessEqual(T a, T b) { return a <= b; }
template <class T> T And(T a, T b) { return a & b; }
template <class T> T Or(T a, T b) { return a | b; }
template <class T> T Xor(T a, T b) { return a ^ b; }
template <class T> T Floor(T a) { return floor(a); }
template <class T> T Ceil(T a) { return ceil(a); }
template <class T> T Round(T a) { return rint(a); }
template <class T> T Sqrt(T a) { return sqrt(a); }
template <class T> T Exp(T a) { return exp(a); }
template <class T> T Expm1(T a) { return expm1(a); }
template <class T> T Log(T a) { return log(a); }
template <class T> T Log1p(T a) { return log1p(a); }
template <class T> T Erf(T a) { return erf(a); }
template <class T> T Sigmoid(T a) { return 1 / (1 + exp(-a)); }
// An exact division branches, which keeps a thread from starting its next loads early.
inline float Sigmoid(float a) { return __fdividef(1, 1 + expf(-a)); }
template <class T> T Tanh(T a) { return tanh(a); }
template <class T> T Gelu(T a) { return a / 2 * (1 + erf(a * T(0.70710678118654752))); }
template <class T> T GeluTanh(T a) { return a * Sigmoid(T(1.5957691216057308) * (a + T(0.044715) * a * a * a)); }
template <class T> T Silu(T a) { return a * Sigmoid(a); }
template <class T> T HardSwish(T a) { return a * fmin(fmax((a + 3) * T(1.0 / 6), T(0)), T(1)); }
template <class T> T Sin(T a) { return sin(a); }
template <class T> T Cos(T a) { return cos(a); }
template <class T> T Tan(T a) { return tan(a); }
template <class T> T Asin(T a) { return asin(a); }
template <class T> T Acos(T a) { return acos(a); }
template <class T> T Atan(T a) { return atan(a); }
template <class T> T Sinh(T a) { return sinh(a); }
template <class T> T Cosh(T a) { return cosh(a); }
template <class T> T Asinh(T a) { return asinh(a); }
template <class T> T Acosh(T a) { return acosh(a); }
template <class T> T Atanh(T a) { return atanh(a); }
// clang-format on

template <class Stored>
Wide<Stored> Quantize(float x, float scale, float zero) {
  if constexpr (kSame<Stored, Float8>) {
    return Cast<Stored>(Min(Max(Add(x / scale, zero), -448.0f), 448.0f));
  } else {
    const float steps = Add(Round(x / scale), zero);
    return Cast<Stored>(Min<float>(Max<float>(steps, Lowest<Stored>()), Highest<Stored>()));
  }
}

template <class T>
float Dequantize(T q, float scale, float zero) {
  return Mul(Sub(Cast<float>(q), zero), scale);
}

}  // namespace tiercel::cuda::scalar
