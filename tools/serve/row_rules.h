// How each operator carries a batch's rows, found by following two runs at once: one on a single
// row, and one on all the rows.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "dnn/core/shape_inference.h"

namespace tiercel::serve {

inline constexpr int kOneRow = 0;
inline constexpr int kAllRows = 1;

// A value in one of the runs.
struct Trace {
  Dims shape;
  std::optional<std::vector<int64_t>> integers;  // Its elements, if they follow from shapes alone.
};

inline constexpr int kShared = -1;  // It is the same whatever the rows are, and however many.
inline constexpr int kMixed = -2;   // Nothing is known.

struct TracedValue {
  DType type = DType::kUndefined;
  std::array<Trace, 2> runs;
  // An axis says that the value for all the rows is their own values, joined along that axis.
  int row_axis = kMixed;
};

// The step's outputs, or none if not even their shapes can be told. `rows` is at least 2, and the
// operator has a shape rule.
std::vector<TracedValue> TraceStep(const Op& op, std::span<const TracedValue* const> inputs,
                                   int64_t rows);

}  // namespace tiercel::serve
