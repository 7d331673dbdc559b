#pragma once

#include "dnn/core/status.h"
#include "dnn/cuda/hopper/benchmark/fixture.h"
#include "dnn/cuda/hopper/shape.h"
#include "dnn/cuda/runtime/stream.h"

namespace tiercel::cuda::hopper {

// The microseconds of the fastest of cuBLASLt's first few suggestions for a pointwise layer. It is
// given the bare product, with no epilogue, which can only favour it.
Result<double> TimeCublasLt(CudaStream& stream, const Shape& shape, Fixture& fixture);

}  // namespace tiercel::cuda::hopper
