#pragma once

#include "dnn/core/scalar_program.h"
#include "dnn/cpu/simd/microkernels.h"

namespace tiercel::cpu {

// What a Map's registers hold a type in: float32 for the shorter floats, and else the type itself.
// A bool there is 0 or 1.
DType RegisterType(DType type);

// One instruction as loops over registers, in this order. Any may be absent; if all are, the first
// operand is the result.
struct InstructionLoops {
  bool empty() const { return compute == nullptr && rounds_result == DType::kUndefined; }

  DType rounds_operand = DType::kUndefined;  // To this short float.
  ElementLoop compute = nullptr;
  ElementLoop finish = nullptr;  // Its first operand is the result of `compute`.
  DType rounds_result = DType::kUndefined;
};

// For an instruction other than Input and Constant, of a program that TileProgram accepts. It may
// change the instruction's operands.
InstructionLoops FindLoops(const Microkernels& simd, ScalarProgram program,
                           Instruction& instruction);

}  // namespace tiercel::cpu
