#pragma once

#include <algorithm>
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
// Clamps whole floats to an integer type's range, and casts them to it.
Tensor Saturated(Tensor x, DType type);
Tensor Softplus(Tensor x);
// An input that is given and not known to be empty, as some exporters leave one out.
std::optional<Tensor> NonEmptyInput(Node& node, int index);
// One integer that must be known while importing.
int64_t FixedInt(Tensor x, const char* role);
// An attribute that must lie in [1, 2^31).
int64_t PositiveInt(Node& node, const char* name, std::optional<int64_t> absent = std::nullopt);

// A list with an entry for each of `rank` axes: `values` at `axes`, and `rest` elsewhere.
Tensor SpreadOverAxes(Tensor values, const std::optional<Tensor>& axes, int rank,
                      const Operand& rest);

// Zeros of that type and shape.
Tensor Zeros(Emitter& emit, DType type, const Sizes& shape);
// The position of each element of `x` along `axis`, to broadcast against `x`.
Tensor Positions(Tensor x, int64_t axis);
// The index of the first, or last, extreme along `axis`, which stays with size 1. NaN wins.
Tensor ArgExtreme(Tensor x, int axis, bool smallest, bool last = false);

// Normalises over the dimensions from `axis` on. The scale and bias broadcast to `x`.
Tensor Normalize(const NormOp& op, Tensor x, const std::optional<Tensor>& scale,
                 const std::optional<Tensor>& bias);
// What to divide a float32 or float64 `x` by, so that its squares and their sums stay in range: the
// greatest magnitude along `axes`, which stay with size 1, kept positive and finite.
Tensor UnitOf(Tensor x, Tensor axes);
// `x` over its L1 or L2 norm along `axis`. Zeros stay zeros.
Tensor ToUnitNorm(Tensor x, int64_t p, int64_t axis);
// The mean, and the reciprocal of the deviation.
Tensors NormStatistics(const NormOp& op, Tensor x);
// NumPy's product, which takes vectors too.
Tensor GeneralMatMul(Tensor a, Tensor b);
// All of the Gemm operator.
Tensor Gemm(Node& node);
// int64 [rank, count]
Tensor NonZeroCoordinates(Tensor x);

}  // namespace tiercel::onnx
