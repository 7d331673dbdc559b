#include "serialization/onnx/lowerings/patterns.h"

namespace tiercel::onnx {

const graph::Node* MadeByInstruction(const graph::Value* x, Opcode opcode) {
  const MapOp* map = x->producer() != nullptr ? x->producer()->As<MapOp>() : nullptr;
  const bool fits = map != nullptr && map->program.back().opcode == opcode &&
                    std::ssize(map->program) == OperandCount(opcode) + 1 &&
                    x->producer()->input_count() == OperandCount(opcode);
  return fits ? x->producer() : nullptr;
}

}  // namespace tiercel::onnx
