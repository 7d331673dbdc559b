#pragma once

#include "serialization/onnx/operators.h"
#include "serialization/onnx/scope.h"

namespace tiercel::onnx {

// Lowers a node by its operator. If that needs the rank of an input, which only the run knows, the
// node is lowered once for each rank that the operator takes, and the run chooses among them.
Bindings LowerOperator(const Operator& op, const SourceNode& node, int64_t opset,
                       const Scope& scope, const Bindings& inputs);

}  // namespace tiercel::onnx
