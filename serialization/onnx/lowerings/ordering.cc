#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"

namespace tiercel::onnx {
namespace {

void TopK(Node& node) {
  node.Ignore({"sorted"});
  const Tensor x = node.Input(0);
  const Tensor k =
      node.opset() < 10 ? node.emit().Number(kInt64, node.Int("k")) : OneElement(node.Input(1));
  const TopKOp op = {node.Axis(x, -1), !node.Flag("largest", true)};
  for (const Tensor& result : node.emit().AddNode(op, {x, k})) node.Output(result);
}

// The positions that put a list in ascending order. Equal elements keep theirs.
Tensor SortOrder(Tensor list) {
  return list.emit().AddNode(TopKOp{.smallest = true}, {list, list.Dim(0)})[1];
}

// The same for the rows of a matrix: a stable sort by each column, from the last to the first.
Tensor SortOrderOfRows(Tensor rows) {
  if (rows.KnownDim(1) == 1) return SortOrder(rows.Squeeze({1}));
  const auto by_column = [&](Tensor done, const Tensors& order) -> Tensors {
    return {order[0].Gather(0, SortOrder(rows.Gather(1, -1 - done).Gather(0, order[0])))};
  };
  return Repeat(rows.Dim(1), {rows.emit().Iota(rows.Dim(0))}, by_column)[0];
}

void Unique(Node& node) {
  Emitter& emit = node.emit();
  const auto* given_axis = node.Find<int64_t>("axis");
  const Tensor x = given_axis != nullptr ? node.Input(0) : node.Input(0).Reshape({-1});
  const int axis = given_axis != nullptr ? x.Axis(*given_axis) : 0;
  const bool ascending = node.Flag("sorted", true);
  if (ascending && x.type() == kString) Unsupported("strings cannot be sorted");
  const Tensor count = x.Dim(axis);
  const Tensor items = (x.type() == kString ? x.Cast(kInt64) : x).MoveAxis(axis, 0);
  const Tensor rows = items.Reshape({count, items.Elements(1, x.rank())});

  const Tensor order = SortOrderOfRows(rows);
  const Tensor place = emit.Iota(count);
  const Tensor previous = rows.Gather(0, order.Gather(0, Max(place - 1, 0)));
  const Tensor differs = (!Equal(rows.Gather(0, order), previous)).Reduce(ReduceKind::kMax, {1});
  const Tensor starts_run = differs | Equal(place, 0);
  const Tensor starts = NonZeroCoordinates(starts_run).Squeeze({0});
  const Tensor run = emit.Add(ScanOp(), {starts_run.Cast(kInt64), emit.List({0})}) - 1;

  Tensor firsts = order.Gather(0, starts);
  Tensor inverse = run.Gather(0, SortOrder(order));
  Tensor counts = Concat(0, {starts, emit.Join({count})}).Slice(0, 1, kEnd) - starts;
  if (!ascending) {
    const Tensor as_met = SortOrder(firsts);
    firsts = firsts.Gather(0, as_met);
    inverse = SortOrder(as_met).Gather(0, inverse);
    counts = counts.Gather(0, as_met);
  }
  for (const Tensor& result : {x.Gather(axis, firsts), firsts, inverse, counts})
    node.Output(result);
}

constexpr Operator kOrderingOperators[] = {
    {"TopK", TopK},
    {"Unique", Unique, "Strings only with `sorted=0`"},
};

}  // namespace

Tensor ArgExtreme(Tensor x, int axis, bool smallest, bool last) {
  if (last) return x.Dim(axis) - 1 - ArgExtreme(x.Reverse(axis), axis, smallest);
  // TopK has NaN on top, so the smallest float is found as the largest of the negatives.
  const bool negates = smallest && IsFloat(x.type());
  const TopKOp op = {axis, smallest && !negates};
  return x.emit().AddNode(op, {negates ? -x : x, x.emit().List({1})})[1];
}

Operators OrderingOperators() { return kOrderingOperators; }

}  // namespace tiercel::onnx
