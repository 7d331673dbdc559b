#include "dnn/cpu/instruction_sets.h"

#include <sys/auxv.h>

#include <cstring>

// What simd/BUILD compiles into each namespace.
#define TIERCEL_DECLARE_KERNELS(name)      \
  namespace name {                         \
  extern const Microkernels kMicrokernels; \
  extern const IntegerGemm kIntegerGemm;   \
  extern const PairGemm kPairGemm;         \
  }

namespace tiercel::cpu {

TIERCEL_DECLARE_KERNELS(baseline)
TIERCEL_DECLARE_KERNELS(avx2)
TIERCEL_DECLARE_KERNELS(avx512)
TIERCEL_DECLARE_KERNELS(vnni)
TIERCEL_DECLARE_KERNELS(bf16)
TIERCEL_DECLARE_KERNELS(dotprod)
TIERCEL_DECLARE_KERNELS(fp16)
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

bool HasBf16() { return HasVnni() && __builtin_cpu_supports("avx512bf16"); }

constexpr const char* kNames = "sse2, avx2, avx512, avx512vnni or avx512bf16";
constexpr InstructionSet kInstructionSets[] = {
    {"sse2", &baseline::kMicrokernels, &baseline::kIntegerGemm, nullptr, Always},
    {"avx2", &avx2::kMicrokernels, &avx2::kIntegerGemm, nullptr, HasAvx2},
    {"avx512", &avx512::kMicrokernels, &avx512::kIntegerGemm, nullptr, HasAvx512},
    {"avx512vnni", &avx512::kMicrokernels, &vnni::kIntegerGemm, nullptr, HasVnni},
    {"avx512bf16", &avx512::kMicrokernels, &vnni::kIntegerGemm, &bf16::kPairGemm, HasBf16},
};

#else

bool HasDotProduct() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }

bool HasFp16Product() {
  constexpr unsigned long kFhm = 1 << 23;  // HWCAP_ASIMDFHM, which older headers lack.
  return HasDotProduct() && (getauxval(AT_HWCAP) & kFhm) != 0;
}

bool HasMatrixProduct() {
  constexpr unsigned long kI8mm = 1 << 13;  // HWCAP2_I8MM, which older headers lack.
  return HasFp16Product() && (getauxval(AT_HWCAP2) & kI8mm) != 0;
}

constexpr const char* kNames = "neon, dotprod, fp16fml or i8mm";
constexpr InstructionSet kInstructionSets[] = {
    {"neon", &baseline::kMicrokernels, &baseline::kIntegerGemm, nullptr, Always},
    {"dotprod", &baseline::kMicrokernels, &dotprod::kIntegerGemm, nullptr, HasDotProduct},
    {"fp16fml", &baseline::kMicrokernels, &dotprod::kIntegerGemm, &fp16::kPairGemm, HasFp16Product},
    {"i8mm", &baseline::kMicrokernels, &i8mm::kIntegerGemm, &fp16::kPairGemm, HasMatrixProduct},
};

#endif

}  // namespace

std::span<const InstructionSet> InstructionSets() { return kInstructionSets; }

Result<const InstructionSet*> ChooseInstructionSet(const char* cap) {
  const bool capped = cap != nullptr && *cap != '\0';
  const InstructionSet* best = nullptr;
  for (const InstructionSet& set : kInstructionSets) {
    if (set.runs_here()) best = &set;
    if (capped && std::strcmp(cap, set.name) == 0) return best;
  }
  if (!capped) return best;
  return Error(StatusCode::kInvalidArgument, "%s: expected %s, found \"%s\"",
               kInstructionSetVariable, kNames, cap);
}

}  // namespace tiercel::cpu
