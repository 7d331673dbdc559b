#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"
#include "serialization/onnx/lowerings/windows.h"

namespace tiercel::onnx {
namespace {

PoolOp ReadPool(Node& node, PoolKind kind) {
  const Dims kernel = ToDims(node.IntList("kernel_shape"));
  if (kernel.empty()) Invalid("expected a kernel_shape, found an empty one");
  const bool ceil_mode = node.Flag("ceil_mode");
  // VALID has one formula for the output's size, whatever ceil_mode says.
  const auto* auto_pad = node.Find<std::string>("auto_pad");
  const bool valid = auto_pad != nullptr && *auto_pad == "VALID";
  return {ReadWindow(node, kernel.size()), kind, kernel, ceil_mode && !valid};
}

Tensor Pool(const PoolOp& op, Tensor x) {
  const int rank = op.kernel.size() + 2;
  return ChannelsFirst(x.emit().Add(op, {ChannelsLast(x, rank)}), rank);
}

// The position in `x` of the first maximum of each window. Pooling only gives values, so this
// compares the windows' elements, one tap at a time, with their maximum.
Tensor MaxPoolIndices(const PoolOp& op, Tensor x, Tensor y, bool column_major) {
  const int rank = x.rank();
  Tensor index = Positions(x, 0) * x.Dim(1) + Positions(x, 1);
  Tensor offset = x.emit().Number(kInt64, 0);
  Tensor inside = x.emit().Number(kBool, 1);
  // The pixel under each tap of each window. The taps' axes come first, which keeps rows long.
  const int spatial = rank - 2;
  Tensor pixel = offset;
  for (int i = 0; i < spatial; ++i) {
    const Tensor size = x.Dim(i + 2);
    const int64_t extent = (op.kernel[i] - 1) * op.window.dilations[i] + 1;
    const Tensor before =
        PadBefore(op.window, i, (y.Dim(i + 2) - 1) * op.window.strides[i] + extent - size);
    const Tensor starts = x.emit().Iota(y.Dim(i + 2)) * op.window.strides[i] - before;
    const Tensor reaches = x.emit().Iota(op.kernel[i]) * op.window.dilations[i];
    const Tensor at =
        reaches.AlongAxis(i, 2 * spatial) + starts.AlongAxis(spatial + i, 2 * spatial);
    inside = inside & (0 <= at) & (at < size);
    pixel = pixel * size + at;
  }
  const Tensor windows = y.Elements(2, rank);
  const Tensor order = Select(inside, pixel, kEnd).Reshape({pixel.Elements(0, spatial), windows});
  const Tensor taps = x.Reshape({x.Dim(0), x.Dim(1), x.Elements(2, rank)})
                          .Gather(2, Select(order < kEnd, order, 0));
  const Tensor wins = Equal(taps, y.Reshape({x.Dim(0), x.Dim(1), 1, windows})) | !Equal(taps, taps);
  Tensor first = Select(wins, order, kEnd).Reduce(ReduceKind::kMin, {2}).Reshape({y.Shape()});
  for (int axis = rank - 1; column_major && axis >= 2; --axis) {
    offset = offset * x.Dim(axis) + Apply(kRem, first, x.Dim(axis));
    first = first / x.Dim(axis);
  }
  return index * x.Elements(2, rank) + (column_major ? offset : first);
}

void MaxPool(Node& node) {
  const PoolOp op = ReadPool(node, PoolKind::kMax);
  const bool column_major = node.Flag("storage_order");
  const Tensor y = Pool(op, node.Input(0));
  node.Output(y);
  if (node.Wants(1)) node.Output(MaxPoolIndices(op, node.Input(0), y, column_major));
}

// The p-norm, where `sum` adds up the powers.
void OutputNorm(Node& node, const std::function<Tensor(Tensor)>& sum) {
  const auto p = static_cast<double>(PositiveInt(node, "p", 2));
  const Tensor x = node.Input(0);
  node.Output(Apply(kPow, sum(Apply(kPow, Apply(kAbs, Widened(x)), p)), 1 / p).Cast(x.type()));
}

void LpPool(Node& node) {
  const PoolOp op = ReadPool(node, PoolKind::kAverage);
  OutputNorm(node, [&](Tensor powers) {
    // Padding in place of ceil_mode gives every average the same divisor.
    PoolOp counting = op;
    counting.count_padding = true;
    Tensor taps = node.emit().Number(kInt64, 1);
    for (int i = 0; i < op.kernel.size(); ++i) {
      const int64_t slack = op.ceil_mode ? op.window.strides[i] - 1 : 0;
      counting.window.pads_end[i] += slack;
      taps = taps * op.kernel[i];
    }
    counting.ceil_mode = false;
    Tensor sum = Pool(counting, powers) * taps.Cast(powers.type());
    const Tensor shaped = Pool(op, powers);
    for (int axis = 2; op.ceil_mode && axis < sum.rank(); ++axis) {
      sum = sum.Slice(axis, 0, shaped.Dim(axis));
    }
    return sum;
  });
}

Tensor OverSpace(Tensor x, ReduceKind kind) { return x.Reduce(kind, Range(2, x.rank()), true); }

void GlobalLpPool(Node& node) {
  OutputNorm(node, [](Tensor powers) { return OverSpace(powers, ReduceKind::kSum); });
}

constexpr Operator kPoolingOperators[] = {
    {"AveragePool", [](Node& n) { n.Output(AveragePool(n, n.Input(0))); }},
    {"GlobalAveragePool", [](Node& n) { n.Output(OverSpace(n.Input(0), ReduceKind::kMean)); }},
    {"GlobalLpPool", GlobalLpPool},
    {"GlobalMaxPool", [](Node& n) { n.Output(OverSpace(n.Input(0), ReduceKind::kMax)); }},
    {"LpPool", LpPool},
    {"MaxPool", MaxPool},
    {"com.microsoft.NhwcMaxPool",
     [](Node& n) { n.Output(n.emit().Add(ReadPool(n, PoolKind::kMax), {n.Input(0)})); }},
};

}  // namespace

Tensor AveragePool(Node& node, Tensor x) {
  PoolOp op = ReadPool(node, PoolKind::kAverage);
  op.count_padding = node.Flag("count_include_pad");
  return Pool(op, x);
}

Operators PoolingOperators() { return kPoolingOperators; }

}  // namespace tiercel::onnx
