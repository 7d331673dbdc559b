#pragma once

#include <optional>

#include "graph/ir/graph.h"

namespace tiercel::graph {

// The element at position p is offset + the sum of steps[axis] * p[axis]. A dimension of size 1
// has step 0.
struct Linear {
  bool IsUniform() const;

  Dim offset;
  Shape steps;
};

// An integer tensor as a linear function of the position in it. For a bool tensor that compares
// such tensors, a function that is negative exactly where the tensor is false.
std::optional<Linear> LinearOf(const Value* value);

// The like function for the negation of such a bool tensor.
Linear Negation(Linear margin);

}  // namespace tiercel::graph
