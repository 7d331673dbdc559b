#pragma once

#include <cstdint>

#include "dnn/core/problem.h"
#include "dnn/cuda/device/params.h"

// 8-bit integers by constant weights on mma.sync, with any zero point and any epilogue.

namespace tiercel::cuda::gemm {

Prepared PrepareInt8MatMul(Problem& problem);

// The implicit GEMM of a MatMul or a Conv, whose input is padded with `padding`. The weights are
// [columns, K] for a Conv, and else [K, columns].
Prepared PrepareInt8Gemm(Problem& problem, const Planes& planes, int64_t padding);

}  // namespace tiercel::cuda::gemm
