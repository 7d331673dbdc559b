#include "graph/passes/driver.h"

#include <algorithm>
#include <string>

#include "graph/ir/verifier.h"

namespace tiercel::graph {
namespace {

// Whether a rule changed anything. What it adds goes on `pending`, to be visited next.
Result<bool> Visit(Driver& driver, std::span<const Rule> rules, Rewriter& rewriter, Node& node,
                   std::vector<Node*>& pending) {
  rewriter.Enter(node);
  for (const Rule& rule : rules) {
    const bool changed = rule.apply(rewriter, node);
    const std::vector<Node*> added = rewriter.Finish();
    if (!changed) continue;
    pending.push_back(&node);
    pending.insert(pending.end(), added.rbegin(), added.rend());
    --driver.steps_left;
    if (driver.trace != nullptr) driver.trace->push_back(rule.name);
    if (driver.verify_each_step) {
      TIERCEL_TRY(Verify(driver.graph).In("after %s", std::string(rule.name).c_str()));
    }
    return true;
  }
  rewriter.Leave(node);
  return false;
}

// One pass from first node to last, so a change that moves either way travels far in one sweep.
Result<bool> Sweep(Driver& driver, std::span<const Rule> rules, Region& region) {
  Rewriter rewriter(driver.graph, region, driver.folding_budget);
  std::vector<Node*> pending = region.nodes();
  std::ranges::reverse(pending);
  bool changed = false;
  while (!pending.empty() && driver.steps_left > 0) {
    Node& node = *pending.back();
    pending.pop_back();
    if (node.region() != &region) continue;
    TIERCEL_ASSIGN(const bool rewritten, Visit(driver, rules, rewriter, node, pending));
    changed |= rewritten;
    if (rewritten) continue;
    for (Region* nested : node.regions()) {
      TIERCEL_ASSIGN(const bool inside, Sweep(driver, rules, *nested));
      changed |= inside;
    }
  }
  return changed;
}

}  // namespace

Status Driver::RunToFixedPoint(std::span<const Rule> rules) {
  for (bool changed = true; changed;) {
    EraseDeadNodes(graph.main());
    TIERCEL_ASSIGN(changed, Sweep(*this, rules, graph.main()));
  }
  return {};
}

}  // namespace tiercel::graph
