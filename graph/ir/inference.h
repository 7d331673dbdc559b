#pragma once

#include <span>
#include <vector>

#include "dnn/core/ops.h"
#include "dnn/core/status.h"
#include "graph/ir/graph.h"

namespace tiercel::graph {

// Runs the shape rule of any operator but If and Loop on symbols, and tracks contents. What the
// operator requires of its inputs is learned, as far as `scope` allows.
Result<std::vector<TensorFacts>> InferFacts(Symbols& symbols, Scope scope, const Op& op,
                                            std::span<Value* const> inputs);

}  // namespace tiercel::graph
