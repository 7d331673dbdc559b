#pragma once

#include <cstdint>
#include <map>
#include <random>
#include <string>

#include "graph/ir/graph.h"
#include "graph/testing/interpreter.h"

namespace tiercel::graph {

// Floats lie in [-1, 1], and the other types are 0 or 1.
reference::HostTensor RandomTensor(DType type, const Dims& shape, std::mt19937& random);

// For the graph's declared inputs, with `sizes` giving each named dimension.
Tensors RandomInputs(const Graph& graph, const std::map<std::string, int64_t>& sizes,
                     uint32_t seed);

// Empty if the two agree. Floats may differ by `tolerance` times the greater of 1 and the expected
// tensor's largest finite magnitude; NaN and the infinities must match.
std::string DescribeDifference(const Tensors& expected, const Tensors& found, double tolerance);

// The operators that launch kernels, in order: all but views and ShapeExpr. For example
// "Conv Map If(Map | ) Pool".
std::string Launches(const Region& region);

}  // namespace tiercel::graph
