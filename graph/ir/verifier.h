#pragma once

#include "dnn/core/status.h"
#include "graph/ir/graph.h"

namespace tiercel::graph {

// Checks the graph's own invariants: order, use lists, region signatures, group marks, and that
// each node's outputs agree with its shape rule. An internal error is a bug in whatever made the
// graph. Any other shows a model whose sizes contradict each other.
Status Verify(const Graph& graph);

}  // namespace tiercel::graph
