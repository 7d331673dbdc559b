#pragma once

#include "serialization/lowering/tensor.h"

namespace tiercel::lowering {

// A transposed convolution with the window's strides and dilations, and nothing cropped.
// x [N, spatial..., C], w [C, O / groups, kernel...] -> [N, spatial..., O], where each spatial
// dimension has its (input - 1) * stride + (kernel - 1) * dilation + 1 results and then some zeros.
// The kernel's size must be fixed.
Tensor ConvolvePhases(Tensor x, Tensor w, const Window& window, int64_t groups);

}  // namespace tiercel::lowering
