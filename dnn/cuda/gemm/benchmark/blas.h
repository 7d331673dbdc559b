#pragma once

#include "dnn/core/status.h"
#include "dnn/cuda/gemm/benchmark/fixture.h"
#include "dnn/cuda/gemm/sm90_shape.h"
#include "dnn/cuda/runtime/stream.h"

namespace tiercel::cuda::gemm {

// The microseconds of the fastest of cuBLASLt's first few suggestions for a pointwise layer. It is
// given the bare GEMM, with no epilogue, which can only favour it.
Result<double> TimeCublasLt(CudaStream& stream, const GemmShape& shape, Fixture& fixture);

}  // namespace tiercel::cuda::gemm
