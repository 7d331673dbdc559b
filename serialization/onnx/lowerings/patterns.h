#pragma once

#include "serialization/onnx/binding.h"

// Recognising what earlier nodes were lowered to.

namespace tiercel::onnx {

// The node that makes `x` by that one instruction, or null.
const graph::Node* MadeByInstruction(const graph::Value* x, Opcode opcode);

}  // namespace tiercel::onnx
