#include "graph/optimizer.h"

#include "graph/ir/verifier.h"

namespace tiercel::graph {

Status Optimize(Graph& graph, const OptimizeOptions& /*options*/) { return Verify(graph); }

std::vector<std::string_view> RuleNames() { return {}; }

}  // namespace tiercel::graph
