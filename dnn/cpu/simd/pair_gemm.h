#pragma once

#include <cstdint>

#include "dnn/core/dtype.h"
#include "dnn/cpu/simd/microkernels.h"

// GEMMs of 16-bit floats, with totals in float32. A "word" is the 32 bits that hold two consecutive
// terms, and stands wherever a float32 GEMM has one element. Like microkernels.h, this header
// must define no function.

namespace tiercel::cpu {

struct PairGemm {
  DType type;
  int speedup;  // Of its arithmetic over float32's.

  // Rounds the rows of `a`, each with its taps end to end, to dense rows of words. An odd row is
  // filled up with a zero.
  void (*round_rows)(const GemmArgs& args, float* words);
  // Rounds two rows of a panel, of whole vectors, to one row of words.
  void (*interleave)(const float* even, const float* odd, int64_t count, float* words);
  // Sizes along K count words, and there is no table.
  void (*multiply)(const GemmArgs& args);
  bool rounds_sums = false;  // Of a few terms, to the type, before they join the total.
};

}  // namespace tiercel::cpu
