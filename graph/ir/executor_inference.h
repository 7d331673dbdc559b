#pragma once

#include <span>
#include <vector>

#include "dnn/core/status.h"
#include "graph/ir/graph.h"

namespace tiercel::graph {

// InferFacts for Box, Unbox, Text and Custom, which have no shape rule. The inputs are counted.
Result<std::vector<TensorFacts>> InferExecutorFacts(Symbols& symbols, Scope scope, const Op& op,
                                                    std::span<Value* const> inputs);

}  // namespace tiercel::graph
