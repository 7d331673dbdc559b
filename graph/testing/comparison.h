#pragma once

#include <string>

#include "graph/ir/graph.h"
#include "graph/testing/interpreter.h"

namespace tiercel::graph {

// The largest departure of some tensors from those expected.
struct Difference {
  // An element's error over the greater of 1 and its magnitude. Infinite where types, shapes,
  // integers, NaNs or infinities do not match.
  double size = 0;
  std::string where;
};

Difference Compare(const Tensors& expected, const Tensors& found);

// The operators that launch kernels, in order: all but views and ShapeExpr. For example
// "Conv Map If(Map | ) Pool".
std::string Launches(const Region& region);

}  // namespace tiercel::graph
