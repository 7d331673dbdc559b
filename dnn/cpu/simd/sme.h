#pragma once

#include <cstdint>

#include "dnn/cpu/simd/integer_gemm.h"
#include "dnn/cpu/simd/microkernels.h"

// GEMMs on the matrix unit of Arm's SME2, at any vector length. They read the same panels as the
// NEON kernels. Like microkernels.h, this header must define no function.

namespace tiercel::cpu::sme2 {

// Whether a GEMM of that size repays transposing its rows and switching the core's mode.
bool Gains(int64_t rows, int64_t columns, int64_t words);

// These two give the same numbers as NEON's, so the choice between them changes no result.
void MultiplyFloats(const GemmArgs& args);
void MultiplyIntegers(const IntegerGemmArgs& args);

// Each word of a panel holds two terms of one column.
void MultiplyFloat16Pairs(const GemmArgs& args);
void MultiplyBFloat16Pairs(const GemmArgs& args);

}  // namespace tiercel::cpu::sme2
