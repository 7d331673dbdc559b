#pragma once

#include <cstdint>
#include <type_traits>

#include "dnn/core/dtype.h"
#include "dnn/core/ops.h"

// From an element type or a fold to the C++ that a loop is instantiated with. Each instruction set
// compiles this header too, so no function here may get a copy of its own: all are always inlined.

#define TIERCEL_ALWAYS_INLINE [[gnu::always_inline]] inline

namespace tiercel::cpu {

// Gives visit(T()) for the C++ type of `type`, or a null result if it has none. A bool is a byte.
template <bool kWithRareTypes = true, class Visit>
TIERCEL_ALWAYS_INLINE auto WithNumberType(DType type, Visit visit) -> decltype(visit(0.0f)) {
  if (type == DType::kFloat32) return visit(float{});
  if (type == DType::kUint8 || type == DType::kBool) return visit(uint8_t{});
  if (type == DType::kInt8) return visit(int8_t{});
  if (type == DType::kInt32) return visit(int32_t{});
  if (type == DType::kInt64) return visit(int64_t{});
  if constexpr (kWithRareTypes) {
    if (type == DType::kFloat64) return visit(double{});
    if (type == DType::kInt16) return visit(int16_t{});
    if (type == DType::kUint16) return visit(uint16_t{});
    if (type == DType::kUint32) return visit(uint32_t{});
    if (type == DType::kUint64) return visit(uint64_t{});
  }
  return {};
}

// Integers of one width share the loops that ignore their sign, in which unsigned arithmetic wraps.
template <class T>
using Signless = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>,
                                             std::type_identity<T>>::type;

struct Sum {
  template <class T>
  TIERCEL_ALWAYS_INLINE T operator()(T a, T b) const {
    return a + b;
  }
};

struct Product {
  // The first factor keeps short integers from becoming ints, which could overflow.
  template <class T>
  TIERCEL_ALWAYS_INLINE T operator()(T a, T b) const {
    return 1U * a * b;
  }
};

// The lesser of two floats, or NaN if either is. A comparison passes over NaN in one order of its
// operands and keeps it in the other. Testing for NaN instead would make GCC branch on the data.
template <class T>
TIERCEL_ALWAYS_INLINE T LesserOrNaN(T a, T b) {
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  return __builtin_bit_cast(
      T, __builtin_bit_cast(Bits, a < b ? a : b) | __builtin_bit_cast(Bits, b < a ? b : a));
}

template <bool kLargest>
struct Extreme {
  template <class T>
  TIERCEL_ALWAYS_INLINE T operator()(T a, T b) const {
    if constexpr (std::is_floating_point_v<T>) {
      return kLargest ? -LesserOrNaN(-a, -b) : LesserOrNaN(a, b);
    } else {
      return (kLargest ? b < a : a < b) ? a : b;
    }
  }
};

// Gives visit(element, fold), or a null result as above. It takes kMean as kSum.
template <bool kWithRareTypes = true, class Visit>
TIERCEL_ALWAYS_INLINE auto WithTypedFold(ReduceKind kind, DType type, Visit visit) {
  return WithNumberType<kWithRareTypes>(type, [&]<class T>(T value) {
    if (kind == ReduceKind::kMax) return visit(value, Extreme<true>());
    if (kind == ReduceKind::kMin) return visit(value, Extreme<false>());
    if (kind == ReduceKind::kProduct) return visit(Signless<T>(), Product());
    return visit(Signless<T>(), Sum());
  });
}

}  // namespace tiercel::cpu
