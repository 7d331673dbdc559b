#pragma once

#include "dnn/core/status.h"
#include "graph/ir/graph.h"

namespace tiercel::graph {

// Checks the graph's own invariants: order, use lists, region signatures, group marks, and that
// each node's outputs agree with its shape rule. A failure is a bug in whatever made the graph.
Status Verify(const Graph& graph);

}  // namespace tiercel::graph
