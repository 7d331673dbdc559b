#pragma once

#include "serialization/onnx/node.h"

// What the operators that slide a kernel share.

namespace tiercel::onnx {

// Between ONNX's layout and the core's. The weights or the kernel know the rank even if `x` does
// not.
Tensor ChannelsLast(Tensor x, int rank);
Tensor ChannelsFirst(Tensor x, int rank);

// Reads auto_pad, strides, dilations and pads.
Window ReadWindow(Node& node, int spatial_rank);
// The padding at the beginning of a spatial axis, where the "same" modes have `total` to share.
Tensor PadBefore(const Window& window, int axis, Tensor total);

}  // namespace tiercel::onnx
