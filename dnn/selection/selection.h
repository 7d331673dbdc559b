#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <type_traits>

#include "dnn/core/problem.h"
#include "dnn/selection/operators.h"

namespace tiercel {

#ifdef TIERCEL_OPERATORS

constexpr bool IsSelected(const Algorithm& entry) { return KeepsOperator(entry.op_id); }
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
