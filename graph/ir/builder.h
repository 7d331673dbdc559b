#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "dnn/core/ops.h"
#include "dnn/core/status.h"
#include "graph/ir/graph.h"

namespace tiercel::graph {

using Values = std::vector<Value*>;

// Adds nodes to a region, running each one's shape rule. A failure adds nothing, and its message
// does not name the node. Inside If and Loop, values of the enclosing regions are captured as they
// are used.
class Builder {
 public:
  // Appends to the main region.
  explicit Builder(Graph& graph) : Builder(graph, graph.main(), nullptr) {}
  // Inserts before a node; null is the end.
  Builder(Graph& graph, Region& region, Node* before)
      : graph_(&graph), region_(&region), before_(before) {}

  Graph& graph() const { return *graph_; }
  // Names the source model's node that the following nodes come from.
  void SetSource(std::string_view name) { sources_ = {graph_->KeepName(name)}; }

  // Any operator but If and Loop. The spans in `op` need not outlive the call. If an input's rank
  // is unknown, so is the output's unless the operator fixes it, and the checks wait for the run.
  Result<Node*> AddNode(const Op& op, Values inputs);
  // Gives the first output.
  Result<Value*> Add(const Op& op, Values inputs);

  // ---- Constants; Graph::Constant takes tensors. ----

  // Of rank 0, converted to `type`.
  Value* Scalar(DType type, double value) const;
  Value* Integer(int64_t value, DType type = DType::kInt64) const;
  // int64, of rank 1.
  Value* Integers(const std::vector<int64_t>& values) const;

  // ---- Elementwise ----

  // A Map of one instruction, whose operands are the inputs.
  Result<Value*> Apply(Opcode opcode, Values inputs);
  // Gives `x` itself if it has that type.
  Result<Value*> Cast(Value* x, DType type);
  Result<Value*> Quantize(Value* x, Value* scale, Value* zero, DType type);

  // ---- Movement. Axes may count from the end. ----

  Result<Value*> Transpose(Value* x, const Dims& permutation);
  // One -1 stands for what is left, and 0 is a size.
  Result<Value*> Reshape(Value* x, const std::vector<int64_t>& target);
  Result<Value*> Squeeze(Value* x, const std::vector<int64_t>& axes);
  Result<Value*> Unsqueeze(Value* x, const std::vector<int64_t>& axes);
  Result<Value*> Slice(Value* x, int64_t axis, int64_t start, int64_t end);

  // ---- Shapes ----

  // int64 [rank].
  Result<Value*> ShapeOf(Value* x);
  // The chosen dimensions, counted from the front, as int64 [axes.size()].
  Result<Value*> DimsOf(Value* x, const std::vector<int64_t>& axes);
  // One dimension, counted from the front, as an int64 of rank 0.
  Result<Value*> DimOf(Value* x, int axis);

  // ---- Control flow; see IfOp and LoopOp. ----

  // Fills a region through `builder` and gives its results.
  using RegionBody = std::function<Result<Values>(Builder& builder, const Values& parameters)>;

  // The branches get no parameters. Both are built even if the condition is known.
  Result<Values> If(Value* condition, const RegionBody& then_body, const RegionBody& else_body);
  // `body` gets the iteration, the condition and the carried values. It is called again, on a new
  // region, whenever a carried value turns out to change its shape, so it must be repeatable.
  Result<Values> Loop(Value* trip_limit, Value* condition, const Values& initial,
                      const RegionBody& body);

 private:
  // `value` as this region sees it.
  Value* Capture(Value* value);
  Builder Nested();
  Status Fill(const RegionBody& body);
  Node* Place(Node* node);

  Graph* graph_;
  Region* region_;
  Node* before_;
  std::vector<std::string_view> sources_;
  Builder* parent_ = nullptr;
  // The parent's values, in the order of the parameters that stand for them.
  Values captured_;
  std::unordered_map<Value*, Value*> parameter_of_;
};

}  // namespace tiercel::graph
