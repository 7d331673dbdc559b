#pragma once

#include <optional>

#include "serialization/onnx/node.h"

// What the quantized operators share. Scales and zero points broadcast against the tensor.

namespace tiercel::onnx {

struct Quantization {
  // Inputs `first` and the next, which may be left out, as they are or, if they have one element,
  // at rank 0.
  static Quantization Read(Node& node, int first);

  // In float32.
  Tensor Dequantize(Tensor q) const;
  // To the zero point's type, or else to `type`.
  Tensor Quantize(Tensor x, DType type) const;
  // The same for what is already divided by the scale.
  Tensor Round(Tensor quotient, DType type) const;

  Tensor scale;
  std::optional<Tensor> zero;
};

// At rank 0 if it has one element.
std::optional<Tensor> ReadZeroPoint(Node& node, int index);

// Fits the range of `x`, and 0, into uint8.
Quantization QuantizationByRange(Tensor x);

// (left - a_zero) times (right - b_zero) in int32, from the product of the bytes themselves. A list
// of zero points has one for each row on the left, or column on the right.
Tensor IntegerMatMul(Tensor left, const std::optional<Tensor>& a_zero, Tensor right,
                     const std::optional<Tensor>& b_zero);

// A cast to a narrow float, by the node's attributes `saturate` and `round_mode`.
Tensor CastToNarrowFloat(Node& node, Tensor x, DType type);

}  // namespace tiercel::onnx
