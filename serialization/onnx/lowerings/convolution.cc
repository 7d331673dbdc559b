#include "serialization/lowering/transposed_conv.h"
#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"
#include "serialization/onnx/lowerings/windows.h"

namespace tiercel::onnx {
namespace {

void RequireKernelShape(Node& node, Tensor w) {
  Ints expected = node.IntList("kernel_shape", Ints(SpatialRank(w), -1));
  expected.insert(expected.begin(), 2, -1);
  w.RequireShape("weights, by kernel_shape,", expected);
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
  Tensor y = ConvolvePhases(ChannelsLast(x, spatial + 2), w, window, PositiveInt(node, "group", 1));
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

void DeformConv(Node& node) {
  const Tensor x = node.Input(0);
  const Tensor w = node.Input(1);
  const ConvOp op = ReadConv(node, x, w);
  const int rank = w.rank();
  const Tensor y = ConvolveDeformed(op, x, w, PositiveInt(node, "offset_group", 1),
                                    Widened(node.Input(2)), node.OptionalInput(4));
  node.Output(ChannelsFirst(AddBias(ChannelsLast(y, rank), node.OptionalInput(3)), rank));
}

// The input and the state are [B, C, length], or with `last` [B, length, C].
void OutputCausalConv(Node& node, bool last) {
  const auto turned = [&](Tensor x) { return last ? x.Transpose({0, 2, 1}) : x; };
  const Tensor x = turned(node.Input(0));
  const Tensor w = node.Input(1);
  x.RequireShape("an input", {-1, -1, -1});
  w.RequireShape("weights", {x.KnownDim(1).value_or(-1), 1, -1});
  const int64_t dilation = PositiveInt(node, "dilation", 1);
  const Tensor kept = (w.Dim(2) - 1) * dilation;
  const std::optional<Tensor> past = node.OptionalInput(3);
  const Tensor whole = past ? Concat(2, {turned(*past), x}) : x.Pad(2, kept, 0, 0);
  // Conv needs room for one window, which an input of no steps does not give it.
  const int64_t spare = x.KnownDim(2).value_or(0) > 0 ? 0 : 1;
  const ConvOp op = {{{1}, {dilation}, {0}, {spare}}, w.FixedDim(0), {}};
  Tensor y = node.emit().Add(op, {ChannelsLast(Widened(whole), 3), ChannelsLast(Widened(w), 3)});
  if (const auto bias = node.OptionalInput(2)) y = AddBias(y, Widened(*bias));
  if (node.Choice("activation", {"none", "silu", "swish"}) != "none") y = Apply(kSilu, y);
  node.Output(turned(ChannelsFirst(y.Cast(x.type()).Slice(1, 0, x.Dim(2)), 3)));
  node.Output(turned(whole.Slice(2, x.Dim(2), kEnd)));
}

void MicrosoftCausalConv(Node& node) {
  if (node.Int("ndim", 1) != 1) Unsupported("attribute 'ndim' must be 1");
  RequireOff(node, "state_window");
  OutputCausalConv(node, node.Flag("channels_last"));
}

// X [N, C, H, W], W [G, TH, TW, C / G, KH, KW, O / G] as in MegEngine, and an optional bias [O].
void LocalConv(Node& node) {
  const Tensor w = node.Input(1);
  w.RequireShape("filters", Ints(7, -1));
  const LocalConvOp op = {ReadWindow(node, 2), {}};
  const Tensor y =
      node.emit().Add(op, {ChannelsLast(node.Input(0), 4), w.Transpose({1, 2, 0, 4, 5, 3, 6})});
  node.Output(ChannelsFirst(AddBias(y, node.OptionalInput(2)), 4));
}

constexpr Operator kConvolutionOperators[] = {
    {"CausalConvWithState", [](Node& n) { OutputCausalConv(n, false); },
     "The number of channels is fixed"},
    {"Conv", [](Node& n) { n.Output(Convolve(n, n.Input(0), n.Input(1), n.OptionalInput(2))); }},
    {"ConvTranspose", ConvTranspose, "The kernel's size is fixed"},
    {"DeformConv", DeformConv},
    {"ai.tiercel.LocalConv", LocalConv},
    {"com.microsoft.CausalConvWithState", MicrosoftCausalConv,
     "One dimension, a fixed number of channels, and no `state_window`"},
};

}  // namespace

Tensor AddBias(Tensor y, const std::optional<Tensor>& bias) {
  if (!bias) return y;
  bias->RequireShape("a bias", {y.KnownDim(-1).value_or(-1)});
  // Where a length is not known yet, reshaping has it checked rather than broadcast.
  return y + (bias->KnownDim(0) && y.KnownDim(-1) ? *bias : bias->Reshape({y.Dim(-1)}));
}

ConvOp ReadConv(Node& node, Tensor x, Tensor w) {
  const ConvOp op = {ReadWindow(node, SpatialRank(w)), PositiveInt(node, "group", 1), {}};
  RequireKernelShape(node, w);
  x.RequireShape("an input", Ints(w.rank(), -1));
  if (const std::optional<int64_t> channels = x.KnownDim(1);
      channels && *channels % op.groups == 0) {
    Ints expected(w.rank(), -1);
    expected[1] = *channels / op.groups;
    w.RequireShape("weights", expected);
  }
  return op;
}

Tensor Convolve(Node& node, Tensor x, Tensor w, const std::optional<Tensor>& bias) {
  const ConvOp op = ReadConv(node, x, w);
  const int rank = w.rank();
  const Tensor y = node.emit().Add(op, {ChannelsLast(x, rank), ChannelsLast(w, rank)});
  return ChannelsFirst(AddBias(y, bias), rank);
}

Operators ConvolutionOperators() { return kConvolutionOperators; }

}  // namespace tiercel::onnx
