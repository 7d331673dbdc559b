#pragma once

#include <string>

#include "graph/ir/graph.h"

namespace tiercel::graph {

// The graph as text for people, one node a line.
std::string Print(const Graph& graph);

}  // namespace tiercel::graph
