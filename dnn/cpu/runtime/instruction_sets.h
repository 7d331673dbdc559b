#pragma once

#include <span>

#include "dnn/core/status.h"
#include "dnn/cpu/simd/microkernels.h"

namespace tiercel::cpu {

struct InnerProductKernels;
struct IntegerGemm;
struct PairGemm;

inline constexpr const char* kInstructionSetVariable = "TIERCEL_CPU_ISA";

struct InstructionSet {
  const char* name;
  const Microkernels* microkernels;
  const IntegerGemm* integer_gemm;
  const PairGemm* bf16_gemm;  // May be null.
  bool (*runs_here)();
  const InnerProductKernels* inner_product = nullptr;  // Only where it is the faster.
  const PairGemm* fp16_gemm = nullptr;
};

// From the least capable to the most.
std::span<const InstructionSet> InstructionSets();

// The most capable set that runs here, up to the one that `cap` names. That may be null or
// empty.
Result<const InstructionSet*> ChooseInstructionSet(const char* cap);

}  // namespace tiercel::cpu
