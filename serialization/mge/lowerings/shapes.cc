#include <algorithm>

#include "serialization/mge/node.h"

namespace tiercel::mge {
namespace {

constexpr int kNoAxis = 7;

// MegEngine has no rank 0.
Tensor AtLeastList(Tensor x) { return x.rank() == 0 ? x.Unsqueeze({0}) : x; }

int64_t FromFront(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) {
    Invalid("expected an axis of rank %d, found %d", static_cast<int>(rank),
            static_cast<int>(axis));
  }
  return axis < 0 ? axis + rank : axis;
}

Tensor ShapeInput(Node& node, int index) {
  const Tensor shape = node.Input(index).Integers();
  shape.RequireShape("a shape", {-1});
  if (shape.FixedDim(0) < 1 || shape.FixedDim(0) > kMaxRank) {
    Invalid("expected a shape of rank 1 to %d, found %s", kMaxRank, shape.Describe().c_str());
  }
  return shape;
}

void GetVarShape(Node& node) {
  const int axis = node.Parameters<fb::OptionalAxis>().axis();
  Tensor x = node.Input(0).Elements();
  for (int i = 1; i < node.input_count(); ++i) x = x.Broadcast({node.Input(i).Elements().Shape()});
  node.Output(node.emit().Join(axis == kNoAxis ? x.DimList(0, x.rank()) : Sizes{x.Dim(axis)}));
}

void Reshape(Node& node) {
  const int open_axis = node.Parameters<fb::OptionalAxis>().axis();
  const Tensor shape = ShapeInput(node, 1);
  Sizes sizes;
  for (int64_t i = 0; i < shape.FixedDim(0); ++i) sizes.emplace_back(shape.Gather(0, i));
  if (open_axis != kNoAxis) sizes[FromFront(open_axis, std::ssize(sizes))] = -1;
  node.Output(node.Input(0).With(node.Input(0).Elements().Reshape(sizes)));
}

void Broadcast(Node& node) {
  const Tensor shape = ShapeInput(node, 1);
  // Broadcasting here goes one way only, which the Reshape checks.
  node.Output(node.Input(0).With(node.Input(0).Elements().Broadcast({shape}).Reshape({shape})));
}

// Only its shape is ever used: it gives a transposed convolution its size.
void Alloc(Node& node) {
  node.Output(node.emit().Number(DType::kFloat32, 0).Broadcast({ShapeInput(node, 0)}));
}

void Dimshuffle(Node& node) {
  const Tensor x = node.Input(0).Elements();
  Ints order;
  Ints inserted;
  for (const int axis : *node.Parameters<fb::Dimshuffle>().pattern()) {
    const auto place = static_cast<int64_t>(order.size() + inserted.size());
    axis < 0 ? inserted.push_back(place) : order.push_back(axis);
  }
  const int64_t kept = std::ssize(order);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(order, axis) == 0) order.push_back(axis);
  }
  const Tensor y = x.Transpose(order).Squeeze(Range(kept, x.rank())).Unsqueeze(inserted);
  node.Output(node.Input(0).With(AtLeastList(y)));
}

void AxisAddRemove(Node& node) {
  Tensor x = node.Input(0).Elements();
  for (const fb::AxisStep* step : *node.Parameters<fb::AxisAddRemove>().steps()) {
    x = step->remove() != 0 ? AtLeastList(x.Squeeze({step->axis()})) : x.Unsqueeze({step->axis()});
  }
  node.Output(node.Input(0).With(x));
}

void Concatenate(Node& node) {
  int64_t axis = node.Parameters<fb::Axis>().axis();
  const ElementType type = node.Input(0).type();
  Variables parts = node.inputs();
  const auto held = std::ranges::find_if(parts, [](auto& x) { return !x.layout().IsPlain(); });
  Layout layout = held != parts.end() ? held->layout() : Layout();
  if (!layout.IsPlain()) {
    const size_t plain_axis = Layout().axes.find(layout.axes[FromFront(axis, layout.rank())]);
    const bool whole_blocks = layout.block == 1 || std::ranges::all_of(parts, [&](auto& x) {
                                return x.Elements().KnownDim(-1) == layout.block;
                              });
    if (plain_axis != std::string_view::npos && whole_blocks) {
      for (Variable& part : parts) part = part.FromLayout(layout);
      axis = static_cast<int64_t>(plain_axis);
    } else {
      layout = {};
    }
  }
  const bool sizes = ShareSizes(parts);
  Tensors tensors;
  for (const Variable& part : parts) tensors.push_back(sizes ? part.Elements() : part.Stored());
  node.Output({Concat(axis, tensors), type, layout});
}

void Split(Node& node) {
  const Tensor x = node.Input(0).Elements();
  const int axis = x.Axis(node.Parameters<fb::Axis>().axis());
  Tensor begin = node.emit().Number(DType::kInt64, 0);
  for (int i = 1; i < node.input_count(); ++i) {
    const Tensor end = begin + node.Input(i).Integer();
    node.Output(node.Input(0).With(x.Slice(axis, std::exchange(begin, end), end)));
  }
  const std::optional<Ints> total = begin.KnownInts();
  if (total && x.KnownDim(axis).value_or(total->front()) != total->front()) {
    Invalid("expected parts that add up to axis %d of %s", axis, x.Describe().c_str());
  }
}

void Padding(Node& node) {
  const auto& p = node.Parameters<fb::Padding>();
  const Tensor x = node.Input(0).Stored();
  Ints pads = {p.before0(), p.before1(), p.before2(), p.before3(),
               p.before4(), p.before5(), p.before6()};
  Ints after = {p.after0(), p.after1(), p.after2(), p.after3(), p.after4(), p.after5(), p.after6()};
  pads.resize(x.rank());
  after.resize(x.rank());
  pads.insert(pads.end(), after.begin(), after.end());
  const PadOp op = {p.mode() == fb::PadMode::Replicate ? PadFill::kEdge
                    : p.mode() == fb::PadMode::Reflect ? PadFill::kReflect
                                                       : PadFill::kConstant};
  const Tensor fill = node.emit().Number(x.type(), p.fill());
  node.Output(node.Input(0).With(node.emit().Add(op, {x, fill, node.emit().List(pads)})));
}

void Linspace(Node& node) {
  const auto bound = [&](int index) { return node.Input(index).Real().Cast(DType::kFloat64); };
  const Tensor count = node.Input(2).Integer();
  const Tensor steps = node.Parameters<fb::Linspace>().endpoint() ? Max(count - 1, 1) : count;
  const Tensor step = (bound(1) - bound(0)) / steps.Cast(DType::kFloat64);
  const Tensor values = bound(0) + step * node.emit().Iota(count).Cast(DType::kFloat64);
  node.Output(Variable::FromReal(values, node.source().output_type.value_or(ElementType())));
}

constexpr Operator kShapeOperators[] = {
    {"Alloc", 0, Alloc},           {"AxisAddRemove", 0, AxisAddRemove},
    {"Broadcast", 0, Broadcast},   {"Concat", 0, Concatenate},
    {"Dimshuffle", 0, Dimshuffle}, {"GetVarShape", 1, GetVarShape},
    {"Linspace", 0, Linspace},     {"Padding", 0, Padding},
    {"Reshape", 1, Reshape},       {"Split", 0, Split},
};

}  // namespace

Operators ShapeOperators() { return kShapeOperators; }

}  // namespace tiercel::mge
