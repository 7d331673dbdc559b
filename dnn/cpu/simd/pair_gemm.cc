// Compiled for each instruction set that has 16-bit float products.

#include "dnn/cpu/simd/pair_gemm.h"

#include "dnn/cpu/simd/gemm.h"
#include "dnn/cpu/simd/pair_terms.h"
#if defined(__aarch64__) && !defined(TIERCEL_EMULATE_VECTORS)
#define TIERCEL_ARM_PAIRS
#include "dnn/cpu/simd/pair_tiles.h"
#include "dnn/cpu/simd/sme.h"
#endif

namespace tiercel::cpu::TIERCEL_ISA {
namespace {

void RoundRows(const GemmArgs& shared, float* words) {
  const GemmArgs args = shared;  // A copy, which the stores cannot alias.
  const int64_t whole = args.k_size - args.k_size % kRun;
  auto* terms = reinterpret_cast<uint16_t*>(words);
  for (int64_t row = 0; row < args.rows; ++row) {
    for (int64_t tap = 0; tap < args.taps; ++tap, terms += args.k_size) {
      const float* from[1];
      FindRows(args, row * args.a_stride + tap, from);
      for (int64_t k = 0; k < whole; k += kRun) RoundRun(from[0] + k, kRun, terms + k);
      if (whole < args.k_size) RoundRun(from[0] + whole, args.k_size - whole, terms + whole);
    }
    if (args.taps * args.k_size % 2 != 0) __builtin_memset(terms++, 0, sizeof(*terms));
  }
}

void InterleaveRows(const float* even, const float* odd, int64_t count, float* words) {
  for (int64_t i = 0; i < count; i += kLanes) {
    Store(Interleave(Load(even + i), Load(odd + i)), words + i);
  }
}

#ifdef TIERCEL_ARM_PAIRS
constexpr bool kIsFloat16 = kPairType == DType::kFloat16;

[[maybe_unused]] void JoinRows(const float* even, const float* odd, int64_t count, float* words) {
  auto* terms = reinterpret_cast<uint16_t*>(words);
  for (int64_t i = 0; i < count; i += kLanes) {
    vst1_u16(terms + i, Rounded(Load(even + i)));
    vst1_u16(terms + count + i, Rounded(Load(odd + i)));
  }
}
#endif

}  // namespace

#ifdef TIERCEL_ARM_PAIRS
extern constinit const PairGemm kPairGemm = {
    .type = kPairType,
    .speedup = kPairSpeedup,
    .round_rows = RoundRows,
    .interleave = kIsFloat16 ? JoinRows : InterleaveRows,
    .multiply = MultiplyPairs,
    .rounds_sums = kIsFloat16,
};

extern constinit const PairGemm kSmePairGemm = {
    .type = kPairType,
    .speedup = 1,
    .round_rows = RoundRows,
    .interleave = InterleaveRows,
    .multiply = kIsFloat16 ? sme2::MultiplyFloat16Pairs : sme2::MultiplyBFloat16Pairs,
};
#else
extern constinit const PairGemm kPairGemm = {
    .type = kPairType,
    .speedup = kPairSpeedup,
    .round_rows = RoundRows,
    .interleave = InterleaveRows,
    .multiply = Gemm<PairTerms>,
};
#endif

}  // namespace tiercel::cpu::TIERCEL_ISA
