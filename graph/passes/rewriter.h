#pragma once

#include <span>
#include <unordered_set>
#include <vector>

#include "graph/ir/builder.h"
#include "graph/ir/graph.h"
#include "graph/passes/folding_budget.h"
#include "graph/passes/settled_nodes.h"
#include "graph/passes/shape_sources.h"

namespace tiercel::graph {

// What a rule changes a region with. New nodes go just before the node that the rule was given.
//
// Whatever makes a value gives null if it cannot, or if it is passed null, and Replace then does
// nothing. So a rule proves its case, builds the replacement and returns what Replace returns.
// Adding a node teaches the graph that its operands fit, so a rule never adds one to find out.
class Rewriter {
 public:
  Rewriter(Graph& graph, Region& region, FoldingBudget& folding_budget);

  Graph& graph() const { return graph_; }
  Symbols& symbols() const { return graph_.symbols(); }
  const ShapeSources& shape_sources() const { return shape_sources_; }
  FoldingBudget& folding_budget() const { return folding_budget_; }

  // ---- Making values ----

  Node* AddNode(const Op& op, Values inputs);
  Value* Add(const Op& op, Values inputs);
  // The operator of `node` on other inputs.
  Value* Repeat(const Node& node, Values inputs) { return Add(node.op(), std::move(inputs)); }
  Value* Apply(Opcode opcode, Values inputs);
  Value* Cast(Value* x, DType type);
  Value* Quantize(Value* x, Value* scale, Value* zero, DType type);
  Value* Scalar(DType type, double value) const { return builder_.Scalar(type, value); }
  Value* Integers(const std::vector<int64_t>& values) const { return builder_.Integers(values); }
  // An int64 list: a constant, or a ShapeExpr.
  Value* Sizes(std::span<const Dim> dims);

  // These give `x` itself where they would not change it.
  Value* Transpose(Value* x, const Dims& permutation);
  Value* Reshape(Value* x, const Shape& shape);
  // Adds leading dimensions of size 1.
  Value* RaiseRank(Value* x, int rank);
  Value* Broadcast(Value* x, const Shape& shape);
  Value* Slice(Value* x, int axis, const Dim& start, const Dim& end);

  // ---- Changing the region. What this leaves unused is erased when the rule returns. ----

  // `replacement` holds the same tensor as `value` on every valid run.
  bool Replace(Value* value, Value* replacement);
  bool Replace(Node& node, Value* replacement) { return Replace(node.output(), replacement); }
  bool Replace(Node& node, const Values& replacements);
  // Moves a node here from another region.
  void Adopt(Node* node);
  // Says that `value` may have lost its last use.
  void Drop(Value* value) { dropped_.push_back(value); }

  // An earlier node with the same operator and inputs, or null.
  Node* FindEquivalent(const Node& node) { return settled_.FindEquivalent(node); }
  // Whether the rules have left `node` behind: new nodes go after it, so it cannot read them.
  bool IsSettled(const Node& node) const { return settled_.Contains(node); }
  // Whether more is known of the node's inputs than when it was made. True once.
  bool TakeStale(const Node& node) { return stale_.erase(&node) != 0; }

  // ---- For the driver ----

  // Called before the rules try `node`, after each rule, and when none has changed it.
  void Enter(Node& node);
  // Gives the nodes that the rule added.
  std::vector<Node*> Finish();
  void Leave(Node& node);

 private:
  bool CanReplace(const Value* value, const Value* replacement) const;
  Value* Track(Result<Value*> made);
  // Gives the erased nodes that computed tensors rather than sizes, latest first.
  std::vector<Node*> EraseUnused();

  Graph& graph_;
  Region& region_;
  FoldingBudget& folding_budget_;
  Builder builder_;
  ShapeSources shape_sources_;
  Node* current_ = nullptr;
  std::vector<Node*> added_;
  Values dropped_;
  SettledNodes settled_;
  std::unordered_set<const Node*> stale_;
};

// Erases every node, in nested regions too, that no result depends on.
void EraseDeadNodes(Region& region);

}  // namespace tiercel::graph
