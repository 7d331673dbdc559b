// Compiled for each instruction set that has 16-bit float products.

#include "dnn/cpu/simd/pair_gemm.h"

#include "dnn/cpu/simd/gemm.h"
#include "dnn/cpu/simd/pair_terms.h"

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

}  // namespace

extern constinit const PairGemm kPairGemm = {
    .type = kPairType,
    .speedup = kPairSpeedup,
    .round_rows = RoundRows,
    .interleave = InterleaveRows,
    .multiply = Gemm<PairTerms>,
};

}  // namespace tiercel::cpu::TIERCEL_ISA
