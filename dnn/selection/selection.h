#pragma once

#include <algorithm>
#include <array>
#include <initializer_list>
#include <span>
#include <type_traits>

#include "dnn/core/problem.h"

// `./dev build --models` makes a smaller runtime by defining TIERCEL_OPERATORS and TIERCEL_GROUPS
// as lists of numbers. The linker then drops each kernel that no table names any more.

namespace tiercel {

#ifdef TIERCEL_OPERATORS

constexpr bool IsAmong(int number, std::initializer_list<int> numbers) {
  return std::ranges::count(numbers, number) != 0;
}
// The planner's own copies are Maps.
constexpr bool IsSelected(const Algorithm& entry) {
  return IsAmong(entry.op_id, {MapOp::kId, TIERCEL_OPERATORS});
}
constexpr bool IsSelected(const GroupAlgorithm& entry) {
  return IsAmong(static_cast<int>(entry.kind), {TIERCEL_GROUPS});
}

// The entries of a constexpr table of algorithms that this build keeps.
template <const auto& kTable>
auto Selected() {
  static constexpr auto kIsSelected = [](const auto& entry) { return IsSelected(entry); };
  static constexpr auto kKept = [] {
    using Entry = std::remove_cvref_t<decltype(kTable[0])>;
    std::array<Entry, std::ranges::count_if(kTable, kIsSelected)> kept = {};
    std::ranges::copy_if(kTable, kept.begin(), kIsSelected);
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
