// Exporters spell "the first n positions" and "every row and column" as Gathers of computed
// indices. Knowing the indices as a linear function of their own position turns those into views.

#include <algorithm>

#include "graph/passes/linear.h"
#include "graph/passes/match.h"
#include "graph/passes/rules.h"

namespace tiercel::graph {
namespace {

// Slices `count` elements from `start` on. If there are fewer, the Gather would have failed; so
// does the Reshape that follows.
Value* Take(Rewriter& r, Value* x, int axis, const Dim& start, const Dim& count) {
  if (x == nullptr) return nullptr;
  if (r.symbols().ProveLessEqual(0, start)) return r.Slice(x, axis, start, start + count);
  const Dim from_front = start + x->shape()[axis];
  if (!r.symbols().ProveLessEqual(start + count, 0) || !r.symbols().ProveLessEqual(0, from_front)) {
    // The last element of a dimension that may be empty.
    return start == -1 && count == 1 ? r.Slice(x, axis, start, INT64_MAX) : nullptr;
  }
  return r.Slice(x, axis, from_front, from_front + count);
}

// Indices that count up by one in row-major order.
Value* SlicesAsView(Rewriter& r, const Node& node, int axis) {
  const Value* indices = node.input(1);
  const std::optional<Linear> linear = LinearOf(indices);
  if (!linear) return nullptr;
  Dim count = 1;
  for (int i = indices->rank() - 1; i >= 0; --i) {
    if (indices->shape()[i] != 1 && linear->steps[i] != count) return nullptr;
    count = count * indices->shape()[i];
  }
  // A Slice of known sizes that falls short would make the Reshape invalid before the run.
  if (r.symbols().ProveLessEqual(node.input(0)->shape()[axis] + 1, linear->offset + count)) {
    return nullptr;
  }
  return Take(r, node.input(0), axis, linear->offset, count);
}

// Tuples whose k-th entry counts up along the k-th dimension that varies.
Value* TuplesAsView(Rewriter& r, const Node& node) {
  const Node* concat = MadeBy<ConcatOp>(node.input(1));
  const Shape grid = node.input(1)->shape();
  const int last = grid.size() - 1;
  if (concat == nullptr || concat->As<ConcatOp>()->axis != last ||
      grid[last] != concat->input_count()) {
    return nullptr;
  }
  std::vector<std::pair<Dim, Dim>> ranges;
  int axis = 0;
  for (const Value* entry : concat->inputs()) {
    const std::optional<Linear> linear = LinearOf(entry);
    if (!linear || entry->shape()[last] != 1) return nullptr;
    while (axis < last && grid[axis] == 1) ++axis;
    Shape along(grid.size(), 0);
    along[axis] = 1;
    const bool counts = axis < last && linear->steps == along;
    if (!counts && !linear->IsUniform()) return nullptr;
    ranges.emplace_back(linear->offset, counts ? grid[axis++] : Dim(1));
  }
  if (Product(std::span(grid).subspan(axis, last - axis)) != 1) return nullptr;
  Value* view = node.input(0);
  for (int k = 0; k < std::ssize(ranges); ++k) {
    view = Take(r, view, k, ranges[k].first, ranges[k].second);
  }
  return view;
}

// The least or the greatest element, or Unknown.
Dim Extreme(const Symbols& symbols, const Linear& linear, const Shape& shape, bool greatest) {
  Dim extreme = linear.offset;
  for (int axis = 0; axis < shape.size(); ++axis) {
    const Dim& step = linear.steps[axis];
    const bool rises = symbols.ProveLessEqual(0, step);
    if (!rises && !symbols.ProveLessEqual(step, 0)) return Dim::Unknown();
    if (rises == greatest) extreme = extreme + step * (shape[axis] - 1);
  }
  return extreme;
}

}  // namespace

bool GatherAsView(Rewriter& r, Node& node) {
  const auto* gather = node.As<GatherOp>();
  if (gather == nullptr || !node.output()->has_rank()) return false;
  Value* view = nullptr;
  if (gather->mode == GatherMode::kSlices) view = SlicesAsView(r, node, gather->axis);
  if (gather->mode == GatherMode::kTuples && gather->axis == 0) view = TuplesAsView(r, node);
  return r.Replace(node, r.Reshape(view, node.output()->shape()));
}

bool ShareTable(Rewriter& r, Node& node) {
  const auto* gather = node.As<GatherOp>();
  if (gather == nullptr || gather->mode != GatherMode::kSlices || gather->axis != 0) return false;
  Value* table = node.input(0);
  if (!table->is_constant() || table->rank() != 2 || !node.output()->has_rank()) return false;
  const auto makes_weights = [](const Use& use) {
    const Node* next =
        use.node->As<TransposeOp>() != nullptr ? OnlyUse(use.node->output()) : nullptr;
    return next != nullptr && next->As<MatMulOp>() != nullptr &&
           next->input(1) == use.node->output();
  };
  const auto head = std::ranges::find_if(table->uses(), makes_weights);
  if (head == table->uses().end()) return false;
  // Any other Gather must still find that Transpose, and the file then drops the copies.
  Node* twin =
      table->uses().size() == 2 && head->node->region() == node.region() ? head->node : nullptr;
  Value* weights = r.Transpose(table, {1, 0});
  Dims rows_last;
  for (int axis = 1; axis < node.output()->rank(); ++axis) rows_last.push_back(axis);
  rows_last.push_back(0);
  GatherOp columns = *gather;
  columns.axis = 1;
  if (!r.Replace(node, r.Transpose(r.Add(columns, {weights, node.input(1)}), rows_last)))
    return false;
  if (twin != nullptr && !r.IsSettled(*twin)) r.Replace(*twin, weights);
  return true;
}

bool CompareIndices(Rewriter& r, Node& node) {
  const std::optional<Opcode> opcode = PrimitiveOpcode(node);
  if (opcode != Opcode::kLess && opcode != Opcode::kLessEqual) return false;
  const std::optional<Linear> margin = LinearOf(node.output());
  if (!margin) return false;
  const Symbols& symbols = r.symbols();
  const Shape shape = node.output()->shape();
  const bool always = symbols.ProveLessEqual(0, Extreme(symbols, *margin, shape, false));
  const bool never = symbols.ProveLessEqual(Extreme(symbols, *margin, shape, true), -1);
  if (!always && !never) return false;
  return r.Replace(node, r.Broadcast(r.Scalar(DType::kBool, always ? 1 : 0), shape));
}

}  // namespace tiercel::graph
