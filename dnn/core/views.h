#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "dnn/core/ops.h"
#include "dnn/core/shape_inference.h"
#include "dnn/core/tensor_desc.h"

namespace tiercel {

// Whether the operator's output is its input 0 under other strides.
bool IsView(const Op& op);

struct View {
  TensorDesc desc;
  int64_t offset = 0;  // In elements, from the source's first.
};

// The view of `source` that such an operator gives, once its shape rule has found `output_shape`.
// Nothing for a Reshape that strides cannot express, which never happens on a dense source.
std::optional<View> MakeView(const Op& op, const TensorDesc& source,
                             std::span<const ShapeInput> inputs, const Dims& output_shape);

// The Map that copies a tensor of the declared type, which is how a view is made dense and how a
// storage type is changed.
const Op& CopyOp(DType declared);

}  // namespace tiercel
