#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "dnn/core/status.h"
#include "graph/ir/graph.h"

namespace tiercel::graph {

struct OptimizeOptions {
  // False does only what running needs: it drops dead nodes and marks those that must stay fp32.
  bool optimize = true;
  // From RuleNames. Any other name is an error.
  std::vector<std::string> disabled_rules;
  // Stops rewriting after this many rewrites, to bisect for a bad one. Negative is no limit.
  int64_t step_limit = -1;
  // Verifies the graph after every rewrite, and not only after every phase. Takes quadratic time.
  bool verify_each_step = false;
  // If set, receives the rule's name for each rewrite, in order.
  std::vector<std::string_view>* trace = nullptr;
  // Source nodes whose steps must stay fp32. A name that no step has is an error.
  std::vector<std::string> keep_fp32 = {};
};

// Simplifies, lays out, fuses and schedules the graph. After a failure the graph is of no use.
Status Optimize(Graph& graph, const OptimizeOptions& options = {});

// Rewrites as far as Optimize does before it fuses: each MatMul and Conv has its final weights and
// no epilogue, and every Map is one instruction. Optimize may follow.
Status Simplify(Graph& graph, const OptimizeOptions& options = {});

std::vector<std::string_view> RuleNames();

}  // namespace tiercel::graph
