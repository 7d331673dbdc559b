#pragma once

#include <optional>

#include "graph/ir/builder.h"
#include "graph/ir/graph.h"

namespace tiercel::graph {

// The outputs of a node whose inputs are all constants and whose outputs have fixed shapes.
// Nothing if it fails, as an index out of range does: that is for the run to report.
std::optional<Values> EvaluateNode(Graph& graph, const Node& node);

}  // namespace tiercel::graph
