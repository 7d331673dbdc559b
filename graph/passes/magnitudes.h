#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "graph/ir/graph.h"

// How large a constant's elements are, which decides whether it may be regrouped or narrowed.

namespace tiercel::graph {

inline constexpr float kHalfMax = 65504;
inline constexpr float kHalfMinNormal = 0x1p-14f;

// The elements of a float32 constant.
inline std::span<const float> FloatsOf(const Value* constant) {
  return {reinterpret_cast<const float*>(constant->data()), constant->byte_size() / sizeof(float)};
}

// Of a float constant's finite elements. Any other value has none.
struct Magnitudes {
  static Magnitudes Of(const Value* value);

  double least = INFINITY;
  double least_but_zero = INFINITY;
  double greatest = 0;
  double greatest_positive = 0;
};

// Whether adding `value` is itself a way to round, as in (x + 12582912) - 12582912: it is a
// constant so large that the sum loses digits which the model may keep or drop on purpose. Such an
// addition stays where it is written.
bool IsRoundingAddend(const Value* value);
bool IsRoundingImmediate(double value);
// The same question for a `sum` of 16-bit floats, of which `addend` is one operand. These have so
// few digits that a constant of any size may round, if the next step takes it away again.
bool IsMeantToRound(const Value* sum, const Value* addend);

// Whether `value` is a float32 constant, not all zeros, with no element that is normal in float16.
bool UnderflowsHalf(const Value* value);

// For float `weights`, the greatest finite magnitude that each element of a tensor of the shape
// `columns` is broadcast over. That shape varies along its last axis, and one other at most.
std::vector<float> PeaksByColumn(const Value* weights, const Shape& columns);

}  // namespace tiercel::graph
