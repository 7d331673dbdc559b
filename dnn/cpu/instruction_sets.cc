#include "dnn/cpu/instruction_sets.h"

#include <cstring>

namespace tiercel::cpu {
namespace {

#ifdef __x86_64__

// These also ask whether the operating system saves the wide registers.
bool HasAvx2() {
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __builtin_cpu_supports("f16c") && __builtin_cpu_supports("bmi") &&
         __builtin_cpu_supports("bmi2");
}

bool HasAvx512() {
  return HasAvx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512vl");
}

constexpr InstructionSet kInstructionSets[] = {
    {"sse2", &baseline::kMicrokernels, [] { return true; }, true},
    {"avx2", &avx2::kMicrokernels, HasAvx2, true},
    {"avx512", &avx512::kMicrokernels, HasAvx512, false},
};

#else

constexpr InstructionSet kInstructionSets[] = {
    {"neon", &baseline::kMicrokernels, [] { return true; }, true},
};

#endif

}  // namespace

std::span<const InstructionSet> InstructionSets() { return kInstructionSets; }

Result<const InstructionSet*> ChooseInstructionSet(const char* cap) {
  const bool capped = cap != nullptr && *cap != '\0';
  const InstructionSet* best = nullptr;
  for (const InstructionSet& set : kInstructionSets) {
    if (set.runs_here() && (capped || set.by_default)) best = &set;
    if (capped && std::strcmp(cap, set.name) == 0) return best;
  }
  if (!capped) return best;
  return Error(StatusCode::kInvalidArgument, "%s: expected sse2, avx2 or avx512, found \"%s\"",
               kInstructionSetVariable, cap);
}

}  // namespace tiercel::cpu
