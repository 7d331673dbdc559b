#pragma once

#include <string>
#include <vector>

#include "dnn/core/status.h"
#include "graph/ir/graph.h"

namespace tiercel::graph {

// Sets keep_fp32 on each node that has one of these sources. Fails if none has one of them.
Status KeepInFp32(Graph& graph, const std::vector<std::string>& sources);

}  // namespace tiercel::graph
