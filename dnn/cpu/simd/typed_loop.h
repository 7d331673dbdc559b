#pragma once

#include <cstdint>
#include <type_traits>

#include "dnn/cpu/simd/number_types.h"
#include "dnn/cpu/simd/typed_kernels.h"
#include "dnn/selection/operators.h"

// Turns a function of single elements into an ElementLoop that the compiler vectorises. The loop
// covers whole vectors only, which keeps it to a few instructions; all share the code for the rest.

// Promises that no iteration of the next loop reads what another writes.
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed"
#define TIERCEL_INDEPENDENT _Pragma("clang loop vectorize(assume_safety) interleave_count(1)")
#else
#define TIERCEL_INDEPENDENT _Pragma("GCC ivdep")
#endif

namespace tiercel::cpu::TIERCEL_ISA {

inline constexpr int kVectorBytes = 4 * TIERCEL_LANES;
static_assert(kVectorBytes <= kTypedLoopUnit);

// Of the elements of a loop's operands, with 0 for those that it lacks, and of its result.
struct LoopWidths {
  uint8_t operands[3];
  uint8_t result;
  uint8_t unit;  // The loop's count must be a multiple of this.
};

// Runs `loop` on a padded copy of the elements after the last whole unit.
[[gnu::noinline]] inline void FinishLoop(const void* a, const void* b, const void* c, void* y,
                                         int64_t count, LoopWidths widths, ElementLoop loop) {
  const int64_t rest = count & (widths.unit - 1);
  const void* const operands[] = {a, b, c};
  alignas(kVectorBytes) char copies[4][kVectorBytes * sizeof(double)];
  for (int i = 0; i < 3 && widths.operands[i] != 0; ++i) {
    const int64_t width = widths.operands[i];
    __builtin_memset(copies[i], 0, widths.unit * width);
    __builtin_memcpy(copies[i], static_cast<const char*>(operands[i]) + (count - rest) * width,
                     rest * width);
  }
  loop(copies[0], copies[1], copies[2], copies[3], widths.unit);
  __builtin_memcpy(static_cast<char*>(y) + (count - rest) * widths.result, copies[3],
                   rest * widths.result);
}

// The function's operands are an A, then up to two of B.
template <class Function, class A, class B = A>
void TypedLoop(const void* a, const void* b, const void* c, void* y, int64_t count) {
  constexpr int kOperands = std::is_invocable_v<Function, A>      ? 1
                            : std::is_invocable_v<Function, A, B> ? 2
                                                                  : 3;
  const auto at = [=](int64_t i) __attribute__((always_inline)) {
    const A first = static_cast<const A*>(a)[i];
    if constexpr (kOperands == 1) {
      return Function()(first);
    } else if constexpr (kOperands == 2) {
      return Function()(first, static_cast<const B*>(b)[i]);
    } else {
      return Function()(first, static_cast<const B*>(b)[i], static_cast<const B*>(c)[i]);
    }
  };
  using Y = decltype(at(0));
  constexpr int kUnit = kVectorBytes / (sizeof(A) < sizeof(Y) ? sizeof(A) : sizeof(Y));
  const int64_t whole = count & -kUnit;
  TIERCEL_INDEPENDENT for (int64_t i = 0; i < whole; ++i) static_cast<Y*>(y)[i] = at(i);
  if (whole == count) return;
  constexpr LoopWidths kWidths = {
      {sizeof(A), kOperands > 1 ? sizeof(B) : 0, kOperands > 2 ? sizeof(B) : 0}, sizeof(Y), kUnit};
  FinishLoop(a, b, c, y, count, kWidths, TypedLoop<Function, A, B>);
}

}  // namespace tiercel::cpu::TIERCEL_ISA
