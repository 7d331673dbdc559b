#include "graph/independence.h"

#include <algorithm>

namespace tiercel::graph {
namespace {

template <class... Ops>
bool IsAnyOf(const Node& node) {
  return (... || (node.As<Ops>() != nullptr));
}

Dim ElementsBefore(const Value* value, int axis) {
  return Product(std::span(value->shape()).first(axis));
}

}  // namespace

int AxisOfSize(const Value* value, const Dim& size) {
  const Shape& shape = value->shape();
  if (std::ranges::count(shape, size) != 1) return -1;
  return static_cast<int>(std::ranges::find(shape, size) - shape.begin());
}

bool TreatsIndicesAlike(const Node& node, const Dim& size) {
  const auto is_unclear = [&](const Value* x) {
    return !x->has_rank() || std::ranges::count(x->shape(), size) > 1;
  };
  const auto has_axis = [&](const Value* y) { return AxisOfSize(y, size) >= 0; };
  if (node.inputs().empty() || std::ranges::any_of(node.inputs(), is_unclear) ||
      !std::ranges::all_of(node.outputs(), has_axis)) {
    return false;
  }
  // Had one of these worked along the axis, its output would not have it.
  if (IsAnyOf<MapOp, BroadcastOp, TransposeOp, ConcatOp, ReduceOp, MatMulOp, BlockMatMulOp,
              BlockGatherOp, ExpertMatMulOp>(node)) {
    return true;
  }
  const Value* x = node.input(0);
  const int axis = AxisOfSize(x, size);
  if (const auto* gather = node.As<GatherOp>()) {
    if (gather->mode == GatherMode::kSlices) return gather->axis != axis;
    return gather->axis > 0 && axis == 0 && AxisOfSize(node.input(1), size) == 0;
  }
  if (axis < 0) return false;
  if (const auto* norm = node.As<NormOp>()) return norm->axis > axis;
  if (const auto* softmax = node.As<SoftmaxOp>()) return softmax->axis != axis;
  if (const auto* top = node.As<TopKOp>()) return top->axis != axis;
  if (node.As<ReshapeOp>() != nullptr) {
    return ElementsBefore(x, axis) ==
           ElementsBefore(node.output(), AxisOfSize(node.output(), size));
  }
  const auto axes = node.As<SliceOp>() != nullptr ? node.input(3)->integers() : std::nullopt;
  return axes && std::ranges::count(*axes, axis) + std::ranges::count(*axes, axis - x->rank()) == 0;
}

}  // namespace tiercel::graph
