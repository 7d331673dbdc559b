#pragma once

#include "serialization/onnx/source.h"

namespace tiercel::onnx {

// Moves each node of `graph` and of its subgraphs behind those whose outputs it reads, itself or
// through a subgraph. Nodes that are in order stay so. Throws if there is a cycle.
void SortNodes(SourceGraph& graph);

}  // namespace tiercel::onnx
