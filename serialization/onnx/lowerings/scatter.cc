#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"
#include "serialization/onnx/lowerings/windows.h"

namespace tiercel::onnx {
namespace {

// The mean of each element and its updates, where `add` scatters by adding. No sum overflows.
Tensor ScatterMean(const ScatterOp& add, Tensor x, Tensor indices, Tensor updates) {
  Emitter& emit = x.emit();
  if (x.type() == kBool) Invalid("expected numbers to take the mean of, found bool");
  const DType wide = IsFloat(x.type()) ? kFloat64 : x.type() == kUint64 ? kUint64 : kInt64;
  const Tensor one = emit.Number(wide, 1);
  const Tensor counts =
      emit.Add(add, {one.Broadcast({x.Shape()}), indices, one.Broadcast({updates.Shape()})});
  const auto total = [&](Opcode opcode, const TensorOrNumber& for_x,
                         const TensorOrNumber& for_updates) {
    return emit.Add(add, {Apply(opcode, x.Cast(wide), for_x), indices,
                          Apply(opcode, updates.Cast(wide), for_updates)});
  };
  if (IsFloat(wide)) {
    const auto mean = [&](double scale) { return total(kMul, scale, scale) / counts / scale; };
    const Tensor plain = mean(1);
    if (x.type() != kFloat64) return plain.Cast(x.type());
    return Select(Apply(kAbs, plain) < INFINITY, plain, mean(0x1p-64));
  }
  // Integers are divided first, and their remainders' mean rounds down.
  const GatherOp gather = {add.tuples ? GatherMode::kTuples : GatherMode::kElements, add.axis};
  const Tensor each = emit.Add(gather, {counts, indices});
  const Tensor rest = total(kRem, counts, each);
  return (total(kDiv, counts, each) + (rest - Apply(kMod, rest, counts)) / counts).Cast(x.type());
}

template <bool kTuples>
void Scatter(Node& node) {
  const std::string_view name =
      node.Choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  const Tensor x = node.Input(0);
  const Combine combine = name == "none"  ? Combine::kReplace
                          : name == "min" ? Combine::kMin
                          : name == "mul" ? Combine::kMul
                          : name == "max" ? Combine::kMax
                                          : Combine::kAdd;
  if (IsOpaque(x.type()) && combine != Combine::kReplace) Unsupported("strings cannot be reduced");
  const ScatterOp op = {kTuples, kTuples ? 0 : node.Axis(x, 0), combine};
  const auto scatter = [&](Tensor data, Tensor indices) {
    return name == "mean" ? ScatterMean(op, data, indices, node.Input(2))
                          : node.emit().Add(op, {data, indices, node.Input(2)});
  };
  const Tensor indices = node.Input(1);
  if (!kTuples || indices.KnownDim(-1) != 0) return node.Output(scatter(x, indices));
  // An empty tuple stands for the whole tensor.
  node.Output(scatter(x.Unsqueeze({0}), indices.Pad(-1, 0, 1, 0)).Squeeze({0}));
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
  // The indices are positions in the result, whichever way its shape is given.
  const Tensor shape = node.OptionalInput(2).value_or(emit.Join(sizes));
  shape.RequireShape("a size for each axis,", {x.rank()});
  const Tensor zeros = Zeros(emit, x.type(), {shape.Reduce(ReduceKind::kProduct, {0})});
  node.Output(emit.Add(ScatterOp(), {zeros, node.Input(1).Reshape({-1}), x.Reshape({-1})})
                  .Reshape({shape}));
}

void Col2Im(Node& node) {
  Emitter& emit = node.emit();
  const Tensor x = node.Input(0);
  x.RequireShape("columns", {-1, -1, -1});
  const int64_t listed = node.Input(node.Input(1).KnownDim(0) ? 1 : 2).FixedDim(0);
  const auto spatial = static_cast<int>(std::min<int64_t>(listed, kMaxRank));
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
  // With the planes last, each index moves a whole row.
  const Tensor planes = x.Dim(0) * channels;
  const Tensor terms = Widened(x).Reshape({planes, pixel.Dim(0)}).Transpose({1, 0});
  const Tensor sums = emit.Add(ScatterOp{.tuples = true, .combine = Combine::kAdd},
                               {Zeros(emit, terms.type(), {pixels + 1, planes}),
                                Select(inside, pixel, pixels).Unsqueeze({1}), terms});
  const Tensor image = sums.Slice(0, 0, pixels).Transpose({1, 0});
  node.Output(image.Reshape(Chain({x.Dim(0), channels}, plane)).Cast(x.type()));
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
