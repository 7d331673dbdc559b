#pragma once

#include <string>
#include <vector>

#include "dnn/core/status.h"
#include "graph/ir/graph.h"

namespace tiercel {

// Makes an encoder compute only the tokens that its attention's mask keeps: they are gathered as
// packed rows before the first layer, and spread out again, with zeros between them, for the
// outputs and for pooling. The inputs and outputs stay as they are. A run whose mask does more than
// keep or hide tokens is an error.
//
// Takes a graph as it was imported, and leaves it for the optimizer. Fails with kUnsupported if it
// is no such encoder.
Status SkipPadding(graph::Graph& graph, const std::vector<std::string>& disabled_rules);

}  // namespace tiercel
