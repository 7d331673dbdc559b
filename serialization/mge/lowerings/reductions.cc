#include "serialization/mge/node.h"

namespace tiercel::mge {
namespace {

// clang-format off
Tensor Fold(fb::ReduceMode mode, Tensor x, const Ints& axes) {
  switch (mode) {
    case fb::ReduceMode::Sum: return x.Reduce(ReduceKind::kSum, axes, true);
    case fb::ReduceMode::SumOfSquares: return (x * x).Reduce(ReduceKind::kSum, axes, true);
    case fb::ReduceMode::Product: return x.Reduce(ReduceKind::kProduct, axes, true);
    case fb::ReduceMode::Min: return x.Reduce(ReduceKind::kMin, axes, true);
    case fb::ReduceMode::Max: return x.Reduce(ReduceKind::kMax, axes, true);
    case fb::ReduceMode::Mean: return x.Reduce(ReduceKind::kMean, axes, true);
  }
  Invalid("expected a way to reduce, found mode %u", static_cast<unsigned>(mode));
}

ElementType ReducedType(fb::ReduceType rule, const ElementType& input) {
  switch (rule) {
    case fb::ReduceType::AsInput: return input;
    case fb::ReduceType::Float32: return {DType::kFloat32};
    case fb::ReduceType::Float16: return {DType::kFloat16};
    case fb::ReduceType::FromUint8:
    case fb::ReduceType::FromInt8: return {DType::kInt32, true, input.scale};
  }
  Unsupported("expected a supported type rule, found %u", static_cast<unsigned>(rule));
}
// clang-format on

// The axes on which `target` is known to be 1. A target of [1] takes all.
Ints AxesToReach(Tensor x, Tensor target) {
  Ints axes;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t entry = target.FixedDim(0) == 1 ? 0 : axis;
    if (target.Gather(0, entry).KnownInts() == Ints{1}) axes.push_back(axis);
  }
  return axes;
}

void Reduce(Node& node) {
  const auto& p = node.Parameters<fb::Reduce>();
  const Variable& input = node.Input(0);
  const ElementType type = ReducedType(p.type(), input.type());
  const bool sizes =
      input.holds_sizes() && type == input.type() && p.mode() != fb::ReduceMode::Mean;
  Tensor x = sizes ? input.Elements() : input.Real();
  if (type != input.type()) x = x.Cast(DType::kFloat32);
  if (node.input_count() == 1) {
    x = Fold(p.mode(), x, {x.Axis(p.axis())});
  } else {
    const Tensor target = node.Input(1).Integers();
    x = Fold(p.mode(), x, AxesToReach(x, target)).Reshape({target});
  }
  node.Output(sizes ? input.With(x) : Variable::FromReal(x, type));
}

void Cumsum(Node& node) {
  const auto& p = node.Parameters<fb::Cumsum>();
  const Tensor x = node.Input(0).Stored();
  const auto directed = [&](Tensor t) { return p.reverse() ? t.Reverse(x.Axis(p.axis())) : t; };
  const Tensor axis = node.emit().List({x.Axis(p.axis())});
  node.Output(node.Input(0).With(
      directed(node.emit().Add(ScanOp{.exclusive = p.exclusive()}, {directed(x), axis}))));
}

// Values and int32 positions.
Tensors Rank(Tensor x, int64_t axis, const TensorOrNumber& count, bool smallest) {
  Tensors ranked = x.emit().AddNode(TopKOp{x.Axis(axis), smallest}, {x, x.emit().Join({count})});
  return {ranked[0], ranked[1].Cast(DType::kInt32)};
}

template <bool kSmallest>
void ArgExtreme(Node& node) {
  node.Output(Rank(node.Input(0).Stored(), node.Parameters<fb::Axis>().axis(), 1, kSmallest)[1]);
}

void Argsort(Node& node) {
  const Tensor x = node.Input(0).Stored();
  const Tensors sorted = Rank(x, -1, x.Dim(-1), node.Parameters<fb::Argsort>().descending() == 0);
  node.Output(node.Input(0).With(sorted[0]));
  node.Output(sorted[1]);
}

// A positive k asks for the smallest, and a negative one for the largest.
void TopK(Node& node) {
  const Tensor x = node.Input(0).Stored();
  const Tensor k = node.Input(1).Integer();
  const auto rank = [&](bool smallest) {
    return Rank(x, -1, Min(smallest ? k : -k, x.Dim(-1)), smallest);
  };
  const std::optional<Ints> known = (0 <= k).KnownInts();
  const Tensors ranked = known ? rank(known->front() != 0)
                               : node.emit().If(
                                     0 <= k, [&](const Tensors&) { return rank(true); },
                                     [&](const Tensors&) { return rank(false); });
  if (node.Parameters<fb::TopK>().mode() == fb::TopKMode::KthOnly) {
    return node.Output(node.Input(0).With(ranked[0].Gather(-1, -1)));
  }
  node.Output(node.Input(0).With(ranked[0]));
  node.Output(ranked[1]);
}

constexpr Operator kReductionOperators[] = {
    {"Argmax", 0, ArgExtreme<false>},
    {"Argmin", 0, ArgExtreme<true>},
    {"Argsort", 0, Argsort},
    {"Cumsum", 1, Cumsum},
    {"Reduce", 2, Reduce},
    {"TopK", 0, TopK},
};

}  // namespace

Operators ReductionOperators() { return kReductionOperators; }

}  // namespace tiercel::mge
