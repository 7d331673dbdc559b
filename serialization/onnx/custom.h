#pragma once

#include "serialization/onnx/scope.h"

namespace tiercel::onnx {

// Leaves a node to an operator of the caller's. An output that the model does not declare has the
// first input's type and any rank.
Bindings LowerCustom(const SourceNode& node, const Scope& scope, const Bindings& inputs);

}  // namespace tiercel::onnx
