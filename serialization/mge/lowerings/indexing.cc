#include <map>
#include <ranges>

#include "serialization/mge/node.h"

namespace tiercel::mge {
namespace {

// The indices of each axis that has some.
using Indices = std::map<int, Tensor>;

// Applies the slices of the operator's mask, whose operands are the inputs from `next` on.
Tensor ApplySlices(Node& node, Tensor x, int next, Indices& indices) {
  Emitter& emit = node.emit();
  for (const fb::IndexItem* item : *node.Parameters<fb::IndexMask>().items()) {
    const int axis = x.Axis(item->axis());
    const auto take = [&](uint8_t present) {
      return present != 0 ? std::optional(node.Input(next++).Integer()) : std::nullopt;
    };
    std::optional<Tensor> begin = take(item->begin());
    std::optional<Tensor> end = take(item->end());
    const Tensor step = take(item->step()).value_or(emit.Number(DType::kInt64, 1));
    if (item->index() != 0) {
      indices.emplace(axis, node.Input(next++).Integers());
      continue;
    }
    if (!begin) begin = Select(step < 0, -1, 0);
    if (!end) end = Select(step < 0, -kMaxElements, kMaxElements);
    x = emit.Add(SliceOp(),
                 {x, emit.Join({*begin}), emit.Join({*end}), emit.List({axis}), emit.Join({step})});
  }
  return x;
}

// Each index is one number, and drops its axis.
Tensor Subtensor(Node& node, Tensor x, int first_operand) {
  Indices indices;
  x = ApplySlices(node, x, first_operand, indices);
  for (const auto& [axis, index] : std::views::reverse(indices)) {
    x = x.Gather(axis, index.Reshape({}));
  }
  return x.rank() == 0 ? x.Unsqueeze({0}) : x;
}

// NumPy's advanced indexing: the indices broadcast together, and their axes replace the indexed
// ones if those are neighbours, or else come first.
Tensor ByVectors(Node& node, Tensor x, int first_operand) {
  Indices indices;
  x = ApplySlices(node, x, first_operand, indices);
  if (indices.empty()) return x;
  const auto [first_axis, first] = *indices.begin();
  if (indices.size() == 1) return x.Gather(first_axis, first);

  Tensor joint = first;
  for (const auto& [axis, index] : indices) joint = joint.Broadcast({index.Shape()});
  Ints order;
  Tensors tuple;
  for (const auto& [axis, index] : indices) {
    order.push_back(axis);
    tuple.push_back(index.Broadcast({joint.Shape()}).Unsqueeze({-1}));
  }
  const bool neighbours = order.back() - first_axis + 1 == std::ssize(order);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!indices.contains(axis)) order.push_back(axis);
  }
  Tensor y =
      node.emit().Add(GatherOp{GatherMode::kTuples}, {x.Transpose(order), Concat(-1, tuple)});
  for (int axis = 0; neighbours && axis < first_axis; ++axis) {
    y = y.MoveAxis(joint.rank() + axis, axis);
  }
  return y;
}

// One element along the axis for each position, which keeps the axis.
Tensor OneHot(Node& node, Tensor x, int index_input) {
  const int axis = x.Axis(node.Parameters<fb::Axis>().axis());
  Sizes shape = x.DimList(0, x.rank());
  shape[axis] = 1;
  const Tensor index = node.Input(index_input).Integers().Reshape(shape);
  return node.emit().Add(GatherOp{GatherMode::kElements, axis}, {x, index});
}

using Selection = Tensor (*)(Node& node, Tensor x, int first_operand);

template <Selection kSelect>
void Read(Node& node) {
  node.Output(node.Input(0).With(kSelect(node, node.Input(0).Elements(), 1)));
}

// Selecting from the elements' own numbers tells where the values go.
void Write(Node& node, Selection select, int first_operand, int value_input) {
  const Tensor x = node.Input(0).Stored();
  const Tensor numbers = node.emit().Iota(x.Elements(0, x.rank())).Reshape({x.Shape()});
  const Tensor places = select(node, numbers, first_operand);
  const Tensor values = node.Input(value_input).Stored().Broadcast({places.Shape()});
  const auto flat = [](Tensor t) { return t.Reshape({t.Elements(0, t.rank())}); };
  const Tensor y = node.emit().Add(ScatterOp(), {flat(x), flat(places), flat(values)});
  node.Output(node.Input(0).With(y.Reshape({x.Shape()})));
}

// clang-format off
Tensor Compare(Tensor mask, const fb::CondTake& p) {
  const Tensor x = mask.Cast(IsFloat(mask.type()) ? DType::kFloat32 : DType::kFloat64);
  const Tensor equal = IsFloat(mask.type()) ? Apply(Opcode::kAbs, x - p.value()) < p.tolerance()
                                            : Equal(x, p.value());
  switch (p.comparison()) {
    case fb::Comparison::Equal: return equal;
    case fb::Comparison::Unequal: return !equal;
    case fb::Comparison::Less: return x < p.value();
    case fb::Comparison::LessEqual: return x <= p.value();
    case fb::Comparison::Greater: return p.value() < x;
    case fb::Comparison::GreaterEqual: return p.value() <= x;
  }
  Invalid("expected a comparison, found %u", static_cast<unsigned>(p.comparison()));
}
// clang-format on

void CondTake(Node& node) {
  const Tensor x = node.Input(0).Stored();
  const Sizes flat = {x.Elements(0, x.rank())};
  const Tensor mask = Compare(node.Input(1).Real(), node.Parameters<fb::CondTake>());
  const Tensors found = node.emit().AddNode(NonZeroOp(), {mask.Reshape(flat)});
  const Tensor places = found[0].Squeeze({0}).Slice(0, 0, found[1]);
  node.Output(node.Input(0).With(x.Reshape(flat).Gather(0, places)));
  node.Output(places.Cast(DType::kInt32));
}

constexpr Operator kIndexingOperators[] = {
    {"CondTake", 0, CondTake},
    {"IndexingMultiAxisVec", 0, Read<ByVectors>},
    {"IndexingOneHot", 0, Read<OneHot>},
    {"IndexingSetMultiAxisVec", 0, [](Node& n) { Write(n, ByVectors, 2, 1); }},
    {"IndexingSetOneHot", 0, [](Node& n) { Write(n, OneHot, 1, 2); }},
    {"SetSubtensor", 0, [](Node& n) { Write(n, Subtensor, 2, 1); }},
    {"Subtensor", 0, Read<Subtensor>},
};

}  // namespace

Operators IndexingOperators() { return kIndexingOperators; }

}  // namespace tiercel::mge
