#pragma once

#include <cstdint>
#include <span>

#include "dnn/core/ops.h"
#include "dnn/core/status.h"
#include "dnn/core/tensor_desc.h"

// The shape rules on concrete tensors, and the operators that need nothing more.

namespace tiercel {

struct ShapeInput {
  DType type = DType::kUndefined;  // As the model states it.
  Dims shape;
  std::span<const int64_t> host_values;  // All of them, for a host operand.
};

// Dense, and of the declared types. No operator with a shape rule has more outputs.
using InferredOutputs = InlineVector<TensorDesc, 4>;

// Every shape in the result passes IsValidShape.
Result<InferredOutputs> InferOutputs(const Op& op, std::span<const ShapeInput> inputs);
// Likewise, in place of what `outputs` held, for a caller that asks often.
Status InferOutputs(const Op& op, std::span<const ShapeInput> inputs, InferredOutputs& outputs);

using ShapeExprValues = InlineVector<int64_t, kMaxShapeExprStack>;
Result<ShapeExprValues> EvaluateShapeExpr(const ShapeExprOp& op,
                                          std::span<const ShapeInput> inputs);

// Where a Slice that has passed its shape rule starts and how it steps, on every axis.
struct SliceWalk {
  Dims first;
  Dims steps;
};
SliceWalk ResolveSlice(std::span<const ShapeInput> inputs);

}  // namespace tiercel
