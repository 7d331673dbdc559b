#pragma once

#include "serialization/onnx/operators.h"

// Each file of this folder lowers one family of operators and ends with its table.

namespace tiercel::onnx {

Operators ControlOperators();
Operators ConvolutionOperators();
Operators DetectionOperators();
Operators ElementwiseOperators();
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

inline constexpr Operators (*kFamilies[])() = {
    ControlOperators,
    ConvolutionOperators,
    DetectionOperators,
    ElementwiseOperators,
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
};

}  // namespace tiercel::onnx
