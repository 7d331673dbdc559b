#include "serialization/onnx/lowerings/common.h"
#include "serialization/onnx/lowerings/windows.h"

namespace tiercel::onnx {
namespace {

template <bool kTuples>
void Scatter(Node& node) {
  const std::string_view name = node.Choice("reduction", {"none", "add", "mul", "max", "min"});
  const Tensor x = node.Input(0);
  const Combine combine = name == "none"  ? Combine::kReplace
                          : name == "add" ? Combine::kAdd
                          : name == "mul" ? Combine::kMul
                          : name == "max" ? Combine::kMax
                                          : Combine::kMin;
  if (IsOpaque(x.type()) && combine != Combine::kReplace) Unsupported("strings cannot be reduced");
  const ScatterOp op = {kTuples, kTuples ? 0 : node.Axis(x, 0), combine};
  node.Output(node.emit().Add(op, {x, node.Input(1), node.Input(2)}));
}

void TensorScatter(Node& node) {
  const Tensor cache = node.Input(0);
  const Tensor update = node.Input(1);
  const int axis = node.Axis(cache, -2);
  if (axis == 0) Invalid("expected an axis after the batch's, found 0");
  Tensor at = Positions(update, axis);
  if (const auto starts = node.OptionalInput(2)) at = at + starts->AlongAxis(0, cache.rank());
  if (node.Choice("mode", {"linear", "circular"}) == "circular") {
    at = Apply(kMod, at, cache.Dim(axis));
  }
  node.Output(
      node.emit().Add(ScatterOp{.axis = axis}, {cache, at.Broadcast({update.Shape()}), update}));
}

void MaxUnpool(Node& node) {
  const Tensor x = node.Input(0);
  const int spatial = SpatialRank(x);
  const Window window = ReadWindow(node, spatial);
  const Ints kernel = node.IntList("kernel_shape");
  if (std::ssize(kernel) != spatial) Invalid("expected %d entries in kernel_shape", spatial);
  Sizes sizes = x.DimList(0, 2);
  for (int i = 0; i < spatial; ++i) {
    sizes.emplace_back((x.Dim(i + 2) - 1) * window.strides[i] + kernel[i] -
                       (window.pads_begin[i] + window.pads_end[i]));
  }
  Emitter& emit = node.emit();
  const Tensor shape = emit.Join(sizes);
  const Tensor zeros = Zeros(emit, x.type(), {shape.Reduce(ReduceKind::kProduct, {0})});
  Tensor y =
      emit.Add(ScatterOp(), {zeros, node.Input(1).Reshape({-1}), x.Reshape({-1})}).Reshape({shape});
  // As in the standard's example, the indices are into the shape that the attributes imply.
  if (const auto wanted = node.OptionalInput(2)) {
    const Tensor pads = emit.Join({emit.List(Ints(x.rank(), 0)), *wanted - shape});
    y = emit.Add(PadOp(), {y, emit.Number(x.type(), 0), pads});
  }
  node.Output(y);
}

void Col2Im(Node& node) {
  Emitter& emit = node.emit();
  const Tensor x = node.Input(0);
  x.RequireShape("columns", {-1, -1, -1});
  const auto spatial = static_cast<int>(std::min<int64_t>(node.Input(1).FixedDim(0), kMaxRank));
  node.Input(2).RequireShape("a block's shape", {spatial});
  const Window window = ReadWindow(node, spatial);
  Sizes plane;
  Sizes kernel;
  for (int i = 0; i < spatial; ++i) {
    plane.emplace_back(node.Input(1).Gather(0, i));
    kernel.emplace_back(node.Input(2).Gather(0, i));
  }
  const Tensors at = WindowPositions(emit, window, kernel, WindowCounts(window, plane, kernel));
  Tensor pixel = emit.Number(kInt64, 0);
  Tensor inside = emit.Number(kBool, 1);
  for (int i = 0; i < spatial; ++i) {
    pixel = pixel * plane[i] + at[i];
    inside = inside & (0 <= at[i]) & (at[i] < plane[i]);
  }
  // What falls in the padding is added to a spare pixel at the end.
  const Tensor pixels = node.Input(1).Reduce(ReduceKind::kProduct, {0});
  const Tensor channels = x.Dim(1) / node.Input(2).Reduce(ReduceKind::kProduct, {0});
  const Tensor terms = Widened(x).Reshape({x.Dim(0), channels, pixel.Dim(0)});
  const Tensor sums = emit.Add(ScatterOp{.axis = 2, .combine = Combine::kAdd},
                               {Zeros(emit, terms.type(), {x.Dim(0), channels, pixels + 1}),
                                Select(inside, pixel, pixels).Broadcast({terms.Shape()}), terms});
  node.Output(sums.Slice(2, 0, pixels).Reshape(Chain({x.Dim(0), channels}, plane)).Cast(x.type()));
}

constexpr Operator kScatterOperators[] = {
    {"Col2Im", Col2Im},
    {"MaxUnpool", MaxUnpool},
    {"Scatter", Scatter<false>},
    {"ScatterElements", Scatter<false>, "No reduction of strings"},
    {"ScatterND", Scatter<true>, "No reduction of strings"},
    {"TensorScatter", TensorScatter},
};

}  // namespace

Operators ScatterOperators() { return kScatterOperators; }

}  // namespace tiercel::onnx
