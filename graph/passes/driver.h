#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "dnn/core/status.h"
#include "graph/ir/graph.h"
#include "graph/passes/rewriter.h"

namespace tiercel::graph {

struct Rule {
  std::string_view name;
  bool (*apply)(Rewriter& r, Node& node);
};

// Runs rules over a graph, nested regions included, until none applies.
struct Driver {
  // Each node is offered to the rules in their order.
  Status RunToFixedPoint(std::span<const Rule> rules);

  Graph& graph;
  int64_t steps_left;
  bool verify_each_step;
  std::vector<std::string_view>* trace;  // May be null.
  FoldingBudget folding_budget = FoldingBudget(graph);
};

}  // namespace tiercel::graph
