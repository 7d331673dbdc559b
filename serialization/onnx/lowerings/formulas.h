#pragma once

#include <algorithm>
#include <cinttypes>
#include <cmath>
#include <optional>

#include "serialization/onnx/node.h"

// Small formulas over tensors, and the short names that lowerings write them with.

namespace tiercel::onnx {

using enum DType;
using enum Opcode;

// As a bound of Slice.
inline constexpr int64_t kEnd = INT64_MAX;

// The only element of a tensor, at rank 0.
Tensor OneElement(Tensor x);
// float32 in place of a 16-bit float, for a formula of several steps.
Tensor Widened(Tensor x);
Tensor Softplus(Tensor x);
// Zeros of that type and shape.
Tensor Zeros(Emitter& emit, DType type, const Sizes& shape);
// The list [axis] if `x` is a vector, and else an empty one. Only the run need know which.
Tensor AxisIfVector(Tensor x, int64_t axis);
// Tensor's Squeeze and Unsqueeze, for axes that only the run need know.
Tensor Squeezed(Tensor x, Tensor axes);
Tensor Unsqueezed(Tensor x, Tensor axes);
// The position of each element of `x` along `axis`, to broadcast against `x`.
Tensor Positions(Tensor x, int64_t axis);

}  // namespace tiercel::onnx
