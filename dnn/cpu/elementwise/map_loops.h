#pragma once

#include "dnn/core/scalar_program.h"
#include "dnn/cpu/simd/microkernels.h"

namespace tiercel::cpu {

// What a Map's registers hold a type in: float32 for the floats and for bool, as 0 or 1; int64 for
// the integers. kUndefined for float64 and uint64, which fit neither.
DType RegisterType(DType type);

// One instruction as loops over registers.
struct InstructionLoops {
  ElementLoop compute = nullptr;  // Null if the operand is the result already.
  ElementLoop narrow = nullptr;   // Null, or brings the result into its type's range, in place.
};

// For an instruction other than Input and Constant, whose types all have a RegisterType.
InstructionLoops FindLoops(const Microkernels& simd, ScalarProgram program,
                           const Instruction& instruction);

}  // namespace tiercel::cpu
