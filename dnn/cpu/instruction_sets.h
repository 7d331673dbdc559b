#pragma once

#include <span>

#include "dnn/core/status.h"
#include "dnn/cpu/simd/microkernels.h"

namespace tiercel::cpu {

struct IntegerGemm;

inline constexpr const char* kInstructionSetVariable = "TIERCEL_CPU_ISA";

struct InstructionSet {
  const char* name;
  const Microkernels* microkernels;
  const IntegerGemm* integer_gemm;
  bool (*runs_here)();
  // False until its tests have run on hardware; it is then used only when asked for by name.
  bool by_default;
};

// From the least capable to the most.
std::span<const InstructionSet> InstructionSets();

// The most capable set that runs here, up to the one that `cap` names. Null or empty means the
// most capable that is used by default.
Result<const InstructionSet*> ChooseInstructionSet(const char* cap);

}  // namespace tiercel::cpu
