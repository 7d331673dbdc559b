#pragma once

#include <cinttypes>
#include <cmath>
#include <optional>

#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/node.h"

// What several families of lowerings share.

namespace tiercel::onnx {

using enum DType;
using enum Opcode;

// As a bound of Slice.
inline constexpr int64_t kEnd = INT64_MAX;

// The only element of a tensor, at rank 0.
Tensor OneElement(Tensor x);
// float32 in place of a 16-bit float, for a formula of several steps.
Tensor Widened(Tensor x);
// ONNX's Cast, which reads and writes strings as text. Tensor::Cast takes their numbers.
Tensor Convert(Tensor x, DType type);
// A Loop of `count` iterations. `body` gives the next carried values and then the values to stack.
Tensors Repeat(Tensor count, const Tensors& initial,
               const std::function<Tensors(Tensor iteration, const Tensors& carried)>& body);
// One integer that must be known while importing.
int64_t FixedInt(Tensor x, const char* role);
// An attribute that must lie in [1, 2^31).
int64_t PositiveInt(Node& node, const char* name, std::optional<int64_t> absent = std::nullopt);

// A list with an entry for each of `rank` axes: `values` at `axes`, and `rest` elsewhere.
Tensor SpreadOverAxes(Tensor values, const std::optional<Tensor>& axes, int rank,
                      const Operand& rest);

// The position of each element of `x` along `axis`, to broadcast against `x`.
Tensor Positions(Tensor x, int64_t axis);
// The index of the first, or last, extreme along `axis`, which stays with size 1. NaN wins.
Tensor ArgExtreme(Tensor x, int axis, ReduceKind kind, bool last = false);

// Normalises over the dimensions from `axis` on. The scale and bias broadcast to `x`.
Tensor Normalize(const NormOp& op, Tensor x, const std::optional<Tensor>& scale,
                 const std::optional<Tensor>& bias);
// NumPy's product, which takes vectors too.
Tensor GeneralMatMul(Tensor a, Tensor b);
// By the node's attributes, in ONNX's layout.
Tensor Convolve(Node& node, Tensor x, Tensor w, const std::optional<Tensor>& bias);

}  // namespace tiercel::onnx
