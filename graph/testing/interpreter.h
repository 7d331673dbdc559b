#pragma once

#include <functional>
#include <vector>

#include "dnn/core/status.h"
#include "dnn/reference/evaluate.h"
#include "graph/ir/graph.h"

namespace tiercel::graph {

using Tensors = std::vector<reference::HostTensor>;

// Sees, and may change, the outputs of each node that runs.
using Observer = std::function<void(const Node& node, Tensors& outputs)>;

// Runs a graph node by node on the reference kernels. If the run succeeds but contradicts what the
// graph claims of a value's shape or contents, that is a failure with StatusCode::kInternal.
Result<Tensors> Interpret(const Graph& graph, const Tensors& inputs, const Observer& observer = {});

// The same, but float16 temporaries are kept as float32, as the CPU backend keeps them. Only a Cast
// and a region's results round.
Result<Tensors> InterpretWide(const Graph& graph, const Tensors& inputs);

}  // namespace tiercel::graph
