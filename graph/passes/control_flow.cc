#include <algorithm>
#include <unordered_map>

#include "graph/passes/match.h"
#include "graph/passes/rules.h"

namespace tiercel::graph {
namespace {

bool TrimCaptures(Rewriter& r, Node& node) {
  const auto* loop = node.As<LoopOp>();
  // An If's parameters start at its input 1, and a Loop's at its input 0.
  const int shift = loop != nullptr ? 0 : 1;
  const int first = loop != nullptr ? 2 + loop->carried : 1;
  std::unordered_map<Value*, int> first_capture;
  for (int i = first; i < node.input_count(); ++i) {
    Value* outer = node.input(i);
    const int earliest = first_capture.try_emplace(outer, i).first->second;
    for (const Region* region : node.regions()) {
      const Values& parameters = region->parameters();
      parameters[i - shift]->ReplaceUsesWith(outer->is_constant() ? outer
                                                                  : parameters[earliest - shift]);
    }
  }

  std::vector<bool> kept(node.input_count());
  for (int i = 0; i < node.input_count(); ++i) {
    kept[i] = i < first || std::ranges::any_of(
                               node.regions(),
                               [&](const Region* region) {
                                 return !region->parameters()[i - shift]->uses().empty();
                               });
    if (!kept[i]) r.Drop(node.input(i));
  }
  if (std::ranges::count(kept, false) == 0) return false;
  const auto trimmed = [&](const Values& values, int offset) {
    Values rest;
    for (int i = 0; i < std::ssize(values); ++i) {
      if (kept[i + offset]) rest.push_back(values[i]);
    }
    return rest;
  };
  for (Region* region : node.regions()) region->SetParameters(trimmed(region->parameters(), shift));
  node.SetInputs(trimmed(node.inputs(), 0));
  return true;
}

// A Loop's carried values stay, since the next iteration may read them.
bool TrimResults(Node& node) {
  const auto* loop = node.As<LoopOp>();
  bool changed = false;
  for (int i = static_cast<int>(node.outputs().size()) - 1;
       i >= (loop != nullptr ? loop->carried : 0); --i) {
    if (!node.output(i)->uses().empty()) continue;
    node.EraseOutput(i);
    for (Region* region : node.regions()) {
      Values results = region->results();
      results.erase(results.begin() + i + (loop != nullptr ? 1 : 0));
      region->SetResults(std::move(results));
    }
    changed = true;
  }
  if (changed) {
    for (Region* region : node.regions()) EraseDeadNodes(*region);
  }
  return changed;
}

}  // namespace

bool InlineIf(Rewriter& r, Node& node) {
  if (node.As<IfOp>() == nullptr) return false;
  const auto condition = node.input(0)->integers();
  if (!condition || condition->size() != 1) return false;
  Region& taken = *node.regions()[(*condition)[0] != 0 ? 0 : 1];
  for (int i = 1; i < node.input_count(); ++i) {
    r.Replace(taken.parameters()[i - 1], node.input(i));
    // Even if the shapes clash, so that Verify reports the operator that cannot run.
    taken.parameters()[i - 1]->ReplaceUsesWith(node.input(i));
  }
  for (Node* inner : taken.nodes()) r.Adopt(inner);
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    r.Replace(node.outputs()[i], taken.results()[i]);
    node.outputs()[i]->ReplaceUsesWith(taken.results()[i]);
    r.Drop(node.outputs()[i]);
  }
  taken.SetResults({});
  return true;
}

bool TrimRegions(Rewriter& r, Node& node) {
  return !node.regions().empty() && (TrimResults(node) || TrimCaptures(r, node));
}

}  // namespace tiercel::graph
