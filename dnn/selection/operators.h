#pragma once

#include <initializer_list>

#include "dnn/core/ops.h"

// `./dev build --models` makes a smaller runtime by defining TIERCEL_OPERATORS and TIERCEL_GROUPS
// as lists of numbers. The linker then drops each kernel that no table names any more.
//
// All here is consteval, so sources that are compiled for one instruction set may use it.

namespace tiercel {

consteval bool IsAmong(int number, std::initializer_list<int> numbers) {
  for (const int other : numbers) {
    if (other == number) return true;
  }
  return false;
}

consteval bool KeepsOperator([[maybe_unused]] int id) {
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
