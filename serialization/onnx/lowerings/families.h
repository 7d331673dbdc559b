#pragma once

#include <functional>
#include <optional>

#include "serialization/onnx/node.h"
#include "serialization/onnx/operators.h"

// Each file of this folder lowers one family of operators and ends with its table.

namespace tiercel::onnx {

Operators ControlOperators();
Operators ConvolutionOperators();
Operators DetectionOperators();
Operators ElementwiseOperators();
Operators ExpertOperators();
Operators FeatureOperators();
Operators GeneratorOperators();
Operators GgufOperators();
Operators IndexingOperators();
Operators IntegerConvMatMulOperators();
Operators LinearModelOperators();
Operators MapOperators();
Operators MatrixOperators();
Operators MicrosoftAttentionOperators();
Operators MicrosoftFusedOperators();
Operators MicrosoftMathOperators();
Operators MicrosoftQuantizedOperators();
Operators NormalizationOperators();
Operators OptimizerOperators();
Operators OrderingOperators();
Operators PackingOperators();
Operators PoolingOperators();
Operators QuantizationOperators();
Operators RandomOperators();
Operators RecurrentOperators();
Operators ReductionOperators();
Operators ResizeOperators();
Operators ScatterOperators();
Operators SequenceOperators();
Operators ShapeOperators();
Operators SignalOperators();
Operators StringOperators();
Operators TransformerOperators();
Operators TreeOperators();
Operators WithdrawnOperators();

inline constexpr Operators (*kFamilies[])() = {
    ControlOperators,
    ConvolutionOperators,
    DetectionOperators,
    ElementwiseOperators,
    ExpertOperators,
    FeatureOperators,
    GeneratorOperators,
    GgufOperators,
    IndexingOperators,
    IntegerConvMatMulOperators,
    LinearModelOperators,
    MapOperators,
    MatrixOperators,
    MicrosoftAttentionOperators,
    MicrosoftFusedOperators,
    MicrosoftMathOperators,
    MicrosoftQuantizedOperators,
    NormalizationOperators,
    OptimizerOperators,
    OrderingOperators,
    PackingOperators,
    PoolingOperators,
    QuantizationOperators,
    RandomOperators,
    RecurrentOperators,
    ReductionOperators,
    ResizeOperators,
    ScatterOperators,
    SequenceOperators,
    ShapeOperators,
    SignalOperators,
    StringOperators,
    TransformerOperators,
    TreeOperators,
    WithdrawnOperators,
};

// ---- What one family implements and others reuse ----

// ONNX's Cast, which reads and writes strings as text. Tensor::Cast takes their numbers.
Tensor Convert(Tensor x, DType type);
// The bytes of each string, [..., most bytes] and padded with zeros, and their counts.
Tensors BytesOfStrings(Tensor x);
// A Loop of `count` iterations. `body` gives the next carried values and then the values to stack.
Tensors Repeat(Tensor count, const Tensors& initial,
               const std::function<Tensors(Tensor iteration, const Tensors& carried)>& body);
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
// NumPy's matmul, which takes vectors too.
Tensor GeneralMatMul(Tensor a, Tensor b);
// All of the Gemm operator.
Tensor Gemm(Node& node);
// int64 [rank, count]
Tensor NonZeroCoordinates(Tensor x);

}  // namespace tiercel::onnx
