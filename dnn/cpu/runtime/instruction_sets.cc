#include "dnn/cpu/runtime/instruction_sets.h"

#include <cstring>
#include <iterator>

#include "dnn/platform/processor.h"

// What simd/BUILD compiles into each namespace.
#define TIERCEL_DECLARE_KERNELS(name)             \
  namespace name {                                \
  extern const Microkernels kMicrokernels;        \
  extern const IntegerGemm kIntegerGemm;          \
  extern const PairGemm kPairGemm;                \
  extern const InnerProductKernels kInnerProduct; \
  extern const Microkernels kSmeMicrokernels;     \
  extern const IntegerGemm kSmeIntegerGemm;       \
  extern const PairGemm kSmePairGemm;             \
  }

namespace tiercel::cpu {

TIERCEL_DECLARE_KERNELS(baseline)
TIERCEL_DECLARE_KERNELS(avx2)
TIERCEL_DECLARE_KERNELS(avxvnni)
TIERCEL_DECLARE_KERNELS(avx512)
TIERCEL_DECLARE_KERNELS(vnni)
TIERCEL_DECLARE_KERNELS(bf16)
TIERCEL_DECLARE_KERNELS(dotprod)
TIERCEL_DECLARE_KERNELS(fp16)
TIERCEL_DECLARE_KERNELS(fp16fml)
TIERCEL_DECLARE_KERNELS(i8mm)
TIERCEL_DECLARE_KERNELS(bfdot)

namespace {

bool Always() { return true; }

#ifdef __x86_64__

constexpr const char* kNames = "sse2, avx2, avxvnni, avx512, avx512vnni, avx512bf16 or zen4";
constexpr InstructionSet kInstructionSets[] = {
    {"sse2", &baseline::kMicrokernels, &baseline::kIntegerGemm, nullptr, Always},
    {"avx2", &avx2::kMicrokernels, &avx2::kIntegerGemm, nullptr, platform::HasAvx2},
    {"avxvnni", &avx2::kMicrokernels, &avxvnni::kIntegerGemm, nullptr, platform::HasAvxVnni},
    {"avx512", &avx512::kMicrokernels, &avx512::kIntegerGemm, nullptr, platform::HasAvx512},
    {"avx512vnni", &avx512::kMicrokernels, &vnni::kIntegerGemm, nullptr, platform::HasVnni},
    {"avx512bf16", &avx512::kMicrokernels, &vnni::kIntegerGemm, &bf16::kPairGemm,
     platform::HasBf16},
    {"zen4", &avx512::kMicrokernels, &vnni::kIntegerGemm, &bf16::kPairGemm, platform::IsZen4,
     &avx512::kInnerProduct},
};

#elif defined(__wasm__)

constexpr const char* kNames = "simd128";
constexpr InstructionSet kInstructionSets[] = {
    {"simd128", &baseline::kMicrokernels, &baseline::kIntegerGemm, nullptr, Always},
};

#else

constexpr const char* kNames = "neon, dotprod, fp16, fp16fml, i8mm, bf16 or sme2";
constexpr InstructionSet kInstructionSets[] = {
    {"neon", &baseline::kMicrokernels, &baseline::kIntegerGemm, nullptr, Always},
    {"dotprod", &baseline::kMicrokernels, &dotprod::kIntegerGemm, nullptr, platform::HasDotProduct},
    {"fp16", &baseline::kMicrokernels, &dotprod::kIntegerGemm, nullptr, platform::HasFp16, nullptr,
     &fp16::kPairGemm},
    {"fp16fml", &baseline::kMicrokernels, &dotprod::kIntegerGemm, nullptr, platform::HasFp16Product,
     nullptr, &fp16fml::kPairGemm},
    {"i8mm", &baseline::kMicrokernels, &i8mm::kIntegerGemm, nullptr, platform::HasMatrixProduct,
     nullptr, &fp16fml::kPairGemm},
    {"bf16", &baseline::kMicrokernels, &i8mm::kIntegerGemm, &bfdot::kPairGemm, platform::HasBf16,
     nullptr, &fp16fml::kPairGemm},
    {"sme2", &baseline::kSmeMicrokernels, &i8mm::kSmeIntegerGemm, &bfdot::kSmePairGemm,
     platform::HasSme2, nullptr, &fp16fml::kSmePairGemm},
};

#endif

}  // namespace

std::span<const InstructionSet> InstructionSets() { return kInstructionSets; }

Result<const InstructionSet*> ChooseInstructionSet(const char* cap) {
  const bool capped = cap != nullptr && *cap != '\0';
  const InstructionSet* set = std::end(kInstructionSets) - 1;
  for (; capped && std::strcmp(cap, set->name) != 0; --set) {
    if (set != kInstructionSets) continue;
    return Error(StatusCode::kInvalidArgument, "%s: expected %s, found \"%s\"",
                 kInstructionSetVariable, kNames, cap);
  }
  while (!set->runs_here()) --set;
  return set;
}

}  // namespace tiercel::cpu
