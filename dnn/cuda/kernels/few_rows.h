#pragma once

#include "dnn/core/problem.h"

namespace tiercel::cuda::kernels {

// A MatMul of at most 8 rows by constant weights, as in a decoder's step or a classifier's head:
// float16 or bfloat16, with the standard epilogue. It shares the Hopper GEMM's packed weights.
Prepared PrepareFewRows(Problem& problem);

}  // namespace tiercel::cuda::kernels
