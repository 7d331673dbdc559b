#pragma once

#include <array>
#include <span>
#include <type_traits>

#include "dnn/core/problem.h"
#include "dnn/selection/operators.h"

namespace tiercel {

#ifdef TIERCEL_OPERATORS

consteval bool IsSelected(const Algorithm& entry) { return KeepsOperator(entry.op_id); }
consteval bool IsSelected(const GroupAlgorithm& entry) {
  return IsAmong(static_cast<int>(entry.kind), {TIERCEL_GROUPS});
}

// The entries of a constexpr table of algorithms that this build keeps.
template <const auto& kTable>
auto Selected() {
  static constexpr auto kCount = []() consteval {
    size_t count = 0;
    for (const auto& entry : kTable) count += IsSelected(entry) ? 1 : 0;
    return count;
  };
  static constexpr auto kKept = []() consteval {
    std::array<std::remove_cvref_t<decltype(kTable[0])>, kCount()> kept = {};
    size_t count = 0;
    for (const auto& entry : kTable) {
      if (IsSelected(entry)) kept[count++] = entry;
    }
    return kept;
  }();
  return std::span(kKept);
}

#else

template <const auto& kTable>
auto Selected() {
  return std::span(kTable);
}

#endif

}  // namespace tiercel
