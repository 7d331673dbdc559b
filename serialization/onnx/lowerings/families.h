#pragma once

#include "serialization/onnx/operators.h"

// Each file of this folder lowers one family of operators and ends with its table.

namespace tiercel::onnx {

Operators ControlOperators();
Operators ConvolutionOperators();
Operators ElementwiseOperators();
Operators GeneratorOperators();
Operators IndexingOperators();
Operators MatrixOperators();
Operators NormalizationOperators();
Operators PoolingOperators();
Operators ReductionOperators();
Operators ShapeOperators();
Operators MapOperators();
Operators SequenceOperators();
Operators StringOperators();

inline constexpr Operators (*kFamilies[])() = {
    ControlOperators,   ConvolutionOperators, ElementwiseOperators,   GeneratorOperators,
    IndexingOperators,  MatrixOperators,      NormalizationOperators, PoolingOperators,
    ReductionOperators, ShapeOperators,       MapOperators,           SequenceOperators,
    StringOperators,
};

}  // namespace tiercel::onnx
