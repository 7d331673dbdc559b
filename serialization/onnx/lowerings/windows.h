#pragma once

#include "serialization/lowering/taps.h"
#include "serialization/onnx/node.h"

// What the operators that slide a kernel share.

namespace tiercel::onnx {

// Of a tensor [N, C, spatial...].
int SpatialRank(Tensor x);

// Between ONNX's layout and the core's. The weights or the kernel know the rank even if `x` does
// not.
Tensor ChannelsLast(Tensor x, int rank);
Tensor ChannelsFirst(Tensor x, int rank);

// Reads auto_pad, strides, dilations and pads.
Window ReadWindow(Node& node, int spatial_rank);
// The padding at the beginning of a spatial axis, where the "same" modes have `total` to share.
Tensor PadBefore(const Window& window, int axis, Tensor total);

// These are in ONNX's layout, and go by the node's attributes.
ConvOp ReadConv(Node& node, Tensor x, Tensor w);
Tensor Convolve(Node& node, Tensor x, Tensor w, const std::optional<Tensor>& bias);
Tensor AveragePool(Node& node, Tensor x);
// `y` has its channels last.
Tensor AddBias(Tensor y, const std::optional<Tensor>& bias);

}  // namespace tiercel::onnx
