#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"

namespace tiercel::onnx {
namespace {

// A list with an entry for each of `rank` axes: `values` at `axes`, and `rest` elsewhere.
Tensor SpreadOverAxes(Tensor values, const std::optional<Tensor>& axes, int rank,
                      const TensorOrNumber& rest) {
  if (!axes) return values;
  Emitter& emit = values.emit();
  const Tensor count = axes->Dim(0);
  values.RequireShape("a value for each axis,", {axes->KnownDim(0).value_or(-1)});
  // Each axis picks its value, or the one that is appended.
  const Tensor choices =
      Concat(0, {values.Reshape({count}), emit.Number(values.type(), rest).Reshape({1})});
  if (const std::optional<Ints> known = axes->KnownInts()) {
    Ints picks(rank, std::ssize(*known));
    for (int64_t k = 0; k < std::ssize(*known); ++k) {
      const int64_t axis = (*known)[k];
      if (axis < -rank || axis >= rank)
        Invalid("expected an axis of rank %d, found %" PRId64, rank, axis);
      picks[(axis + rank) % rank] = k;
    }
    return choices.Gather(0, emit.List(picks));
  }
  const Tensor all = emit.List(Range(0, rank));
  const Tensor named = Equal(all.Unsqueeze({1}), all.Gather(0, *axes));
  return choices.Gather(0, Select(named, emit.Iota(count), count).Reduce(ReduceKind::kMin, {1}));
}

void OutputSlice(Node& node, Tensor starts, Tensor ends, const std::optional<Tensor>& axes,
                 const std::optional<Tensor>& steps) {
  Emitter& emit = node.emit();
  std::optional<int64_t> count;
  for (const std::optional<Tensor>& list : {{starts}, {ends}, axes, steps}) {
    if (!count && list && list->value()->rank() == 1) count = list->KnownDim(0);
  }
  if (!count) {
    return node.Output(
        emit.Add(SliceOp(), {node.Input(0), starts, ends, axes ? *axes : emit.Iota(starts.Dim(0)),
                             steps ? *steps : emit.List({1}).Broadcast({starts.Dim(0)})}));
  }
  // One list's length tells that of the others, and so which dimensions stay as they are.
  const auto sized = [&](Tensor x) { return x.value()->fixed_shape() ? x : x.Reshape({*count}); };
  const int64_t listed = std::min<int64_t>(*count, kMaxRank);  // The shape rule refuses more.
  node.Output(emit.Add(SliceOp(), {node.Input(0), sized(starts), sized(ends),
                                   axes ? sized(*axes) : emit.List(Range(0, listed)),
                                   steps ? sized(*steps) : emit.List(Ints(listed, 1))}));
}

void Slice(Node& node) {
  Emitter& emit = node.emit();
  const bool attributes = node.opset() < 10;
  const Tensor starts = attributes ? emit.List(node.IntList("starts")) : node.Input(1);
  const Tensor ends = attributes ? emit.List(node.IntList("ends")) : node.Input(2);
  OutputSlice(node, starts, ends, node.ListOrInput("axes", 10, 3), node.OptionalInput(4));
}

void DynamicSlice(Node& node) {
  OutputSlice(node, node.Input(1), node.Input(2), node.OptionalInput(3), std::nullopt);
}

// Only then can a crop be longer than its axis: it reaches into the padding at the other end.
bool CropsAndPadsAnAxis(const Ints& pads) {
  const size_t rank = pads.size() / 2;
  for (size_t i = 0; i < rank; ++i) {
    if (std::min(pads[i], pads[rank + i]) < 0 && std::max(pads[i], pads[rank + i]) > 0) return true;
  }
  return false;
}

// A negative pad may crop more than there is, and so some of the padding at the other end. PadOp
// takes the same result as pads that crop no more than `x`.
Tensor PadWithConstant(Tensor x, Tensor fill, Tensor pads) {
  Emitter& emit = x.emit();
  const std::optional<Ints> known = pads.KnownInts();
  // Constant pads stay constant, which the optimizer needs.
  if (known && !CropsAndPadsAnAxis(*known)) return emit.Add(PadOp(), {x, fill, pads});
  if (!x.value()->has_rank())
    return emit.Add(PadOp(), {emit.Add(PadOp(), {x, fill, Max(pads, 0)}), fill, Min(pads, 0)});
  pads.RequireShape("two pads for each axis,", {2 * x.rank()});
  const Tensor sizes = x.Shape();
  const Tensor before = pads.Slice(0, 0, x.rank()).Cast(kInt64);
  const Tensor after = pads.Slice(0, x.rank(), kEnd).Cast(kInt64);
  const auto limited = [&](Tensor own, Tensor other) {
    return Max(own, -sizes) + Min(other + sizes, 0);
  };
  const Tensor y =
      emit.Add(PadOp(), {x, fill, emit.Join({limited(before, after), limited(after, before)})});
  // Reshaping tells the builder that the limits cancel.
  return known && x.value()->fixed_shape() ? y : y.Reshape({sizes + before + after});
}

void Pad(Node& node) {
  Emitter& emit = node.emit();
  const Tensor x = node.Input(0);
  const std::string_view mode = node.Choice("mode", {"constant", "reflect", "edge", "wrap"});
  const PadOp op = {mode == "constant"  ? PadFill::kConstant
                    : mode == "reflect" ? PadFill::kReflect
                    : mode == "edge"    ? PadFill::kEdge
                                        : PadFill::kWrap};
  const auto pad = [&](Tensor fill, Tensor pads) {
    node.Output(mode == "constant" ? PadWithConstant(x, fill, pads)
                                   : emit.Add(op, {x, fill, pads}));
  };
  if (node.opset() < 11) {
    const Tensor fill = emit.Number(x.type(), node.Float("value", 0));
    return pad(fill, emit.List(node.IntList(node.opset() < 2 ? "paddings" : "pads")));
  }
  Tensor pads = node.Input(1);
  if (const std::optional<Tensor> axes = node.OptionalInput(3)) {
    const Tensor count = axes->Dim(0);
    pads = Concat(0, {SpreadOverAxes(pads.Slice(0, 0, count), axes, x.rank(), 0),
                      SpreadOverAxes(pads.Slice(0, count, kEnd), axes, x.rank(), 0)});
  }
  pad(node.OptionalInput(2).value_or(emit.Number(x.type(), 0)), pads);
}

void CenterCropPad(Node& node) {
  Tensor x = node.Input(0);
  const Ints axes = node.IntList("axes", Range(0, x.rank()));
  node.Input(1).RequireShape("a size for each axis,", {std::ssize(axes)});
  for (size_t k = 0; k < axes.size(); ++k) {
    const Tensor growth = node.Input(1).Cast(kInt64).Gather(0, k) - x.Dim(axes[k]);
    x = x.Pad(axes[k], growth / 2, growth - growth / 2, 0);
  }
  node.Output(x);
}

template <GatherMode kMode>
void Gather(Node& node) {
  const Tensor x = node.Input(0);
  const int axis = x.Axis(node.Int(kMode == GatherMode::kTuples ? "batch_dims" : "axis", 0));
  node.Output(node.emit().Add(GatherOp{kMode, axis}, {x, node.Input(1)}));
}

void Compress(Node& node) {
  const auto* axis = node.Find<int64_t>("axis");
  const Tensor x = axis != nullptr ? node.Input(0) : node.Input(0).Reshape({-1});
  node.Input(1).RequireShape("a condition", {-1});
  node.Output(
      x.Gather(axis != nullptr ? *axis : 0, NonZeroCoordinates(node.Input(1)).Squeeze({0})));
}

void Trilu(Node& node) {
  const Tensor x = node.Input(0);
  Tensor diagonal = Positions(x, -2);
  if (const auto shift = node.OptionalInput(1)) diagonal = diagonal + OneElement(*shift);
  const Tensor column = Positions(x, -1);
  node.Output(Select(node.Flag("upper", true) ? diagonal <= column : column <= diagonal, x, 0));
}

void ReverseSequence(Node& node) {
  const Tensor x = node.Input(0);
  const int time_axis = x.Axis(node.Int("time_axis", 0));
  const Tensor lengths = node.Input(1).AlongAxis(x.Axis(node.Int("batch_axis", 1)), x.rank());
  const Tensor time = Positions(x, time_axis);
  const Tensor source = Select(time < lengths, lengths - 1 - time, time).Broadcast({x.Shape()});
  node.Output(node.emit().Add(GatherOp{GatherMode::kElements, time_axis}, {x, source}));
}

constexpr Operator kIndexingOperators[] = {
    {"CenterCropPad", CenterCropPad},
    {"Compress", Compress},
    {"DynamicSlice", DynamicSlice},
    {"Gather", Gather<GatherMode::kSlices>},
    {"GatherElements", Gather<GatherMode::kElements>},
    {"GatherND", Gather<GatherMode::kTuples>},
    {"NonZero", [](Node& n) { n.Output(NonZeroCoordinates(n.Input(0))); }},
    {"Pad", Pad},
    {"ReverseSequence", ReverseSequence},
    {"Slice", Slice},
    {"Trilu", Trilu},
    {"com.microsoft.GatherND", Gather<GatherMode::kTuples>},
    {"com.microsoft.Trilu", Trilu},
};

}  // namespace

Tensor NonZeroCoordinates(Tensor x) {
  const Tensors found = x.emit().AddNode(NonZeroOp(), {x});
  return found[0].Slice(1, 0, found[1]);
}

Operators IndexingOperators() { return kIndexingOperators; }

}  // namespace tiercel::onnx
