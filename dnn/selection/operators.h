#pragma once

#include <algorithm>
#include <initializer_list>

#include "dnn/core/ops.h"

// `./dev build --models` makes a smaller runtime by defining TIERCEL_OPERATORS and TIERCEL_GROUPS
// as lists of numbers. The linker then drops each kernel that no table names any more.
//
// Sources that are compiled for one instruction set call only OnlyFor, which leaves no code.

namespace tiercel {

// A smaller build also leaves rare types to the reference kernels, and rare epilogues to a Map.
#ifdef TIERCEL_OPERATORS
inline constexpr bool kIsFullBuild = false;
#else
inline constexpr bool kIsFullBuild = true;
#endif

constexpr bool IsAmong(int number, std::initializer_list<int> numbers) {
  return std::ranges::count(numbers, number) != 0;
}

constexpr bool KeepsOperator([[maybe_unused]] int id) {
#ifdef TIERCEL_OPERATORS
  // The planner's own copies are Maps.
  return IsAmong(id, {MapOp::kId, TIERCEL_OPERATORS});
#else
  return true;
#endif
}

// A microkernel that only the kernels of `Ops` call; or null, if this build keeps none of those.
template <class... Ops, class Function>
consteval Function* OnlyFor(Function* microkernel) {
  return (KeepsOperator(Ops::kId) || ...) ? microkernel : nullptr;
}

}  // namespace tiercel
