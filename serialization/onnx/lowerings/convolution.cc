#include "serialization/onnx/lowerings/common.h"
#include "serialization/onnx/lowerings/windows.h"

namespace tiercel::onnx {
namespace {

int SpatialRank(Tensor x) {
  if (x.rank() < 3) Invalid("expected rank 3 or more, found %s", x.Describe().c_str());
  return x.rank() - 2;
}

void RequireKernelShape(Node& node, Tensor w) {
  Ints expected = node.IntList("kernel_shape", Ints(SpatialRank(w), -1));
  expected.insert(expected.begin(), 2, -1);
  w.RequireShape("weights, by kernel_shape,", expected);
}

// `y` has its channels last.
Tensor AddBias(Tensor y, const std::optional<Tensor>& bias) {
  if (!bias) return y;
  bias->RequireShape("a bias", {y.KnownDim(-1).value_or(-1)});
  // Where a length is not known yet, reshaping has it checked rather than broadcast.
  return y + (bias->KnownDim(0) && y.KnownDim(-1) ? *bias : bias->Reshape({y.Dim(-1)}));
}

// Spreads the elements along `axis` `step` apart, with zeros between them and after the last.
Tensor Spaced(Tensor x, int axis, int64_t step) {
  if (step == 1) return x;
  Sizes shape = x.DimList(0, x.rank());
  shape[axis] = x.Dim(axis) * step;
  return x.Unsqueeze({axis + 1}).Pad(axis + 1, 0, step - 1, 0).Reshape(shape);
}

// The whole result of a transposed convolution, channels last, and then some zeros. Each of the
// `stride` phases of the output is an ordinary convolution with every stride-th tap, so all the
// phases are computed as channels of one Conv, on the backends' tuned kernels, and interleaved.
Tensor ConvolvePhases(Tensor x, Tensor w, const Window& window, int64_t groups) {
  const int spatial = SpatialRank(w);
  const Tensor depth = w.Dim(0) / groups;
  const Tensor filters = w.Dim(1) * groups;
  ConvOp op = {{Dims(spatial, 1), Dims(spatial, 1), {}, {}}, groups, {}};
  // The weights become [groups, depth, filters and phases, taps...].
  w = w.Reshape(Chain({groups, depth}, w.DimList(1, w.rank())));
  for (int i = 0; i < spatial; ++i) {
    const int axis = i + 3;
    const int64_t stride = window.strides[i];
    const int64_t extent = (w.FixedDim(axis) - 1) * window.dilations[i] + 1;
    const int64_t taps = (extent + stride - 1) / stride;
    w = Spaced(w, axis, window.dilations[i]);
    if (w.FixedDim(axis) != taps * stride) w = w.Pad(axis, 0, taps * stride - w.FixedDim(axis), 0);
    Sizes shape = w.DimList(0, w.rank());
    const Sizes split = Chain(w.DimList(0, axis), {taps, stride}, w.DimList(axis + 1, w.rank()));
    shape[2] = w.Dim(2) * stride;
    shape[axis] = taps;
    w = w.Reshape(split).Reverse(axis).MoveAxis(axis + 1, 3).Reshape(shape);
    op.window.pads_begin.push_back(taps - 1);
    op.window.pads_end.push_back(taps - 1);
  }
  w = w.MoveAxis(1, -1);
  w = w.Reshape(Chain({w.Elements(0, 2)}, w.DimList(2, w.rank())));
  const Tensor y = x.emit().Add(op, {ChannelsLast(x, spatial + 2), w});

  Sizes split = Chain(y.DimList(0, spatial + 1), {filters});
  Sizes shape = {y.Dim(0)};
  Ints order = {0};
  for (int i = 0; i < spatial; ++i) {
    split.emplace_back(window.strides[i]);
    shape.emplace_back(y.Dim(i + 1) * window.strides[i]);
    order.insert(order.end(), {i + 1, spatial + 2 + i});
  }
  order.push_back(spatial + 1);
  return y.Reshape(split).Transpose(order).Reshape(Chain(shape, {filters}));
}

void ConvTranspose(Node& node) {
  const Tensor x = node.Input(0);
  const Tensor w = node.Input(1);
  const int spatial = SpatialRank(w);
  RequireKernelShape(node, w);
  const Window window = ReadWindow(node, spatial);
  const Ints extra = node.IntList("output_padding", Ints(spatial, 0));
  const Ints* wanted = node.Find<Ints>("output_shape");
  if (std::ssize(extra) != spatial || (wanted != nullptr && std::ssize(*wanted) < spatial)) {
    Invalid("expected output_padding and output_shape to have %d entries", spatial);
  }
  Tensor y = ConvolvePhases(x, w, window, PositiveInt(node, "group", 1));
  for (int i = 0; i < spatial; ++i) {
    const Tensor full = (x.Dim(i + 2) - 1) * window.strides[i] +
                        (w.Dim(i + 2) - 1) * window.dilations[i] + 1 + extra[i];
    Tensor size = full - (window.pads_begin[i] + window.pads_end[i]);
    Window cropping = window;
    if (window.pad_mode != PadMode::kExplicit) size = x.Dim(i + 2) * window.strides[i];
    if (wanted != nullptr) {
      size = node.emit().Number(kInt64, (*wanted)[wanted->size() - spatial + i]);
      if (window.pad_mode == PadMode::kExplicit) cropping.pad_mode = PadMode::kSameLower;
    }
    const Tensor before = PadBefore(cropping, i, full - size);
    const Tensor lacking = Max(before + size - y.Dim(i + 1), 0);
    if (lacking.KnownInts() != Ints{0}) y = y.Pad(i + 1, 0, lacking, 0);
    y = y.Slice(i + 1, before, before + size);
  }
  node.Output(ChannelsFirst(AddBias(y, node.OptionalInput(2)), spatial + 2));
}

constexpr Operator kOperators[] = {
    {"Conv", [](Node& n) { n.Output(Convolve(n, n.Input(0), n.Input(1), n.OptionalInput(2))); }},
    {"ConvTranspose", ConvTranspose, "The kernel's size is fixed"},
};

}  // namespace

Tensor Convolve(Node& node, Tensor x, Tensor w, const std::optional<Tensor>& bias) {
  const int rank = SpatialRank(w) + 2;
  const ConvOp op = {ReadWindow(node, rank - 2), PositiveInt(node, "group", 1), {}};
  RequireKernelShape(node, w);
  const Tensor pixels = ChannelsLast(x, rank);
  if (const std::optional<int64_t> channels = x.KnownDim(1);
      channels && *channels % op.groups == 0) {
    Ints expected(rank, -1);
    expected[1] = *channels / op.groups;
    w.RequireShape("weights", expected);
  }
  return ChannelsFirst(AddBias(node.emit().Add(op, {pixels, ChannelsLast(w, rank)}), bias), rank);
}

Operators ConvolutionOperators() { return kOperators; }

}  // namespace tiercel::onnx
