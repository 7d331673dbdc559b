#pragma once

#include <optional>

#include "serialization/onnx/binding.h"

// Recognising what earlier nodes were lowered to.

namespace tiercel::onnx {

// The node that makes `x` by that one instruction, or null.
const graph::Node* MadeByInstruction(const graph::Value* x, Opcode opcode);

// `shifted - logarithm` as one operator, if it ends the formula that ONNX expands LogSoftmax to.
// Step by step that formula rounds the logarithm of a probability near 1 to zero.
std::optional<Tensor> MatchLogSoftmax(Tensor shifted, Tensor logarithm);

}  // namespace tiercel::onnx
