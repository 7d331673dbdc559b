#pragma once

#include <optional>
#include <span>
#include <vector>

#include "dnn/core/ops.h"
#include "graph/ir/graph.h"

// Running operators on the symbolic contents of small integer tensors, which is how exported
// models compute shapes.

namespace tiercel::graph {

// Whether a tensor's type and size allow it contents.
bool IsTracked(const TensorFacts& facts);

// The contents of such an output of an operator that has passed its shape rule, if any are known.
std::optional<std::vector<Dim>> TrackContents(Symbols& symbols, const Op& op,
                                              std::span<Value* const> inputs,
                                              const TensorFacts& output);

// Runs a scalar program on symbolic integers. Any step through a float gives Unknown.
Dim EvaluateProgram(Symbols& symbols, ScalarProgram program, std::span<const Dim> inputs);

}  // namespace tiercel::graph
