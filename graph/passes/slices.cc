#include <algorithm>

#include "graph/passes/match.h"
#include "graph/passes/rules.h"

namespace tiercel::graph {
namespace {

// Applies a Slice of one axis to the inputs of the node before it.
class SliceHoister {
 public:
  SliceHoister(Rewriter& r, const Node& slice, int axis)
      : r_(r), slice_(slice), node_(*slice.input(0)->producer()), axis_(axis) {}

  Value* Hoist() {
    if (node_.As<MapOp>() != nullptr) return ThroughMap();
    if (node_.As<ReshapeOp>() != nullptr) return ThroughReshape();
    if (const auto* transpose = node_.As<TransposeOp>()) {
      return WithFirstSliced(static_cast<int>(transpose->permutation[axis_]));
    }
    if (const auto* attention = node_.As<AttentionOp>()) return ThroughAttention(*attention);
    const auto* norm = node_.As<NormOp>();
    const auto* softmax = node_.As<SoftmaxOp>();
    if ((norm != nullptr && axis_ < norm->axis) || (softmax != nullptr && axis_ != softmax->axis)) {
      return WithFirstSliced(axis_);
    }
    const bool gemm = node_.As<MatMulOp>() != nullptr || node_.As<BlockMatMulOp>() != nullptr;
    const bool rows =
        gemm && BareGemm(node_.output()) != nullptr && axis_ == node_.output()->rank() - 2;
    return rows ? WithFirstSliced(node_.input(0)->rank() - 2) : nullptr;
  }

 private:
  Value* Sliced(Value* x, int axis) {
    return r_.Repeat(slice_,
                     {x, slice_.input(1), slice_.input(2), r_.Integers({axis}), slice_.input(4)});
  }

  // For an operand that broadcasts against the sliced dimension. `axis` is negative if it has none.
  Value* SlicedUnlessUnit(Value* x, int axis) {
    if (axis < 0 || x->shape()[axis] == 1) return x;
    return x->shape()[axis] == node_.output()->shape()[axis_] ? Sliced(x, axis) : nullptr;
  }

  Value* WithFirstSliced(int axis) {
    Values inputs = node_.inputs();
    inputs[0] = Sliced(inputs[0], axis);
    return r_.Repeat(node_, inputs);
  }

  Value* ThroughMap() {
    if (node_.output()->shape()[axis_] == 1) return nullptr;
    Values inputs = node_.inputs();
    for (Value*& x : inputs) x = SlicedUnlessUnit(x, axis_ - node_.output()->rank() + x->rank());
    return r_.Repeat(node_, inputs);
  }

  // Where the Reshape leaves the sliced dimension whole.
  Value* ThroughReshape() {
    const Shape from = node_.input(0)->shape();
    const Shape to = node_.output()->shape();
    const Dim inner = Product(std::span(to).subspan(axis_ + 1));
    for (int axis = 0; axis < from.size(); ++axis) {
      if (from[axis] == to[axis_] && Product(std::span(from).subspan(axis + 1)) == inner) {
        return r_.Reshape(Sliced(node_.input(0), axis), slice_.output()->shape());
      }
    }
    return nullptr;
  }

  Value* ThroughAttention(const AttentionOp& attention) {
    if (axis_ != 1 || attention.causal) return nullptr;
    Values inputs = node_.inputs();
    inputs[0] = Sliced(inputs[0], 1);
    if (inputs.size() == 4) inputs[3] = SlicedUnlessUnit(inputs[3], 2);
    return r_.Repeat(node_, inputs);
  }

  Rewriter& r_;
  const Node& slice_;
  const Node& node_;
  int axis_;
};

bool IsConstantOrBroadcastOne(const Value* value) {
  const Node* broadcast = MadeBy<BroadcastOp>(value);
  return (broadcast != nullptr ? broadcast->input(0) : value)->is_constant();
}

}  // namespace

bool HoistSlice(Rewriter& r, Node& node) {
  if (node.As<SliceOp>() == nullptr || !node.output()->has_rank()) return false;
  const Value* x = node.input(0);
  const auto axes = AxesOf(node.input(3), x->rank());
  if (!axes || axes->size() != 1 || x->producer() == nullptr || OnlyUse(x) == nullptr ||
      !std::ranges::all_of(x->producer()->inputs(), &Value::has_rank)) {
    return false;
  }
  return r.Replace(node, SliceHoister(r, node, static_cast<int>((*axes)[0])).Hoist());
}

// A class token and its position then add up once, and the patches' positions can join the
// epilogue that makes the patches.
bool SinkConcat(Rewriter& r, Node& node) {
  if (PrimitiveOpcode(node) != Opcode::kAdd || !node.input(1)->is_constant()) return false;
  const Node* concat = MadeBy<ConcatOp>(node.input(0));
  if (concat == nullptr || OnlyUse(concat->output()) == nullptr ||
      !SameShape(concat->output(), node.output()) ||
      std::ranges::count_if(concat->inputs(), IsConstantOrBroadcastOne) + 1 !=
          concat->input_count()) {
    return false;
  }
  const int axis = concat->As<ConcatOp>()->axis;
  if (!node.output()->shape()[axis].number()) return false;
  Value* addend = r.RaiseRank(node.input(1), node.output()->rank());
  Values parts;
  Dim start = 0;
  for (Value* part : concat->inputs()) {
    if (addend == nullptr || !part->has_rank()) return false;
    const Dim end = start + part->shape()[axis];
    Value* share = addend->shape()[axis] == 1 ? addend : r.Slice(addend, axis, start, end);
    parts.push_back(r.Apply(Opcode::kAdd, {part, share}));
    start = end;
  }
  return r.Replace(node, r.Repeat(*concat, parts));
}

}  // namespace tiercel::graph
