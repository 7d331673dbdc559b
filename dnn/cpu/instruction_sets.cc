#include "dnn/cpu/instruction_sets.h"

#include <sys/auxv.h>

#include <cstring>

// What simd/BUILD compiles into each namespace.
#define TIERCEL_DECLARE_KERNELS(name)      \
  namespace name {                         \
  extern const Microkernels kMicrokernels; \
  extern const IntegerGemm kIntegerGemm;   \
  }

namespace tiercel::cpu {

TIERCEL_DECLARE_KERNELS(baseline)
TIERCEL_DECLARE_KERNELS(avx2)
TIERCEL_DECLARE_KERNELS(avx512)
TIERCEL_DECLARE_KERNELS(vnni)
TIERCEL_DECLARE_KERNELS(dotprod)
TIERCEL_DECLARE_KERNELS(i8mm)

namespace {

bool Always() { return true; }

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

bool HasVnni() { return HasAvx512() && __builtin_cpu_supports("avx512vnni"); }

constexpr const char* kNames = "sse2, avx2, avx512 or avx512vnni";
constexpr InstructionSet kInstructionSets[] = {
    {"sse2", &baseline::kMicrokernels, &baseline::kIntegerGemm, Always, true},
    {"avx2", &avx2::kMicrokernels, &avx2::kIntegerGemm, HasAvx2, true},
    {"avx512", &avx512::kMicrokernels, &avx512::kIntegerGemm, HasAvx512, false},
    {"avx512vnni", &avx512::kMicrokernels, &vnni::kIntegerGemm, HasVnni, false},
};

#else

bool HasDotProduct() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }

bool HasMatrixProduct() {
  constexpr unsigned long kI8mm = 1 << 13;  // HWCAP2_I8MM, which older headers lack.
  return HasDotProduct() && (getauxval(AT_HWCAP2) & kI8mm) != 0;
}

constexpr const char* kNames = "neon, dotprod or i8mm";
constexpr InstructionSet kInstructionSets[] = {
    {"neon", &baseline::kMicrokernels, &baseline::kIntegerGemm, Always, true},
    {"dotprod", &baseline::kMicrokernels, &dotprod::kIntegerGemm, HasDotProduct, true},
    {"i8mm", &baseline::kMicrokernels, &i8mm::kIntegerGemm, HasMatrixProduct, true},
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
  return Error(StatusCode::kInvalidArgument, "%s: expected %s, found \"%s\"",
               kInstructionSetVariable, kNames, cap);
}

}  // namespace tiercel::cpu
