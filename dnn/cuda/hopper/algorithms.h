#pragma once

#include <optional>

#include "dnn/core/function_ref.h"
#include "dnn/core/problem.h"
#include "dnn/cuda/hopper/schedule.h"
#include "dnn/cuda/runtime/device.h"

// MatMul and Conv with constant weights on sm_90a's warp-group tensor cores: 16-bit floats with the
// standard epilogue, and 8-bit integers and floats with a QuantizedEpilogue.

namespace tiercel::cuda::hopper {

Prepared PrepareMatMul(Problem& problem);

// The convolutions, in order of preference.
// Few channels and a small stride, straight from an input of any layout, float32 too.
Prepared PrepareStemConv(Problem& problem);
// Pixels of a multiple of 16 bytes, as an implicit GEMM.
Prepared PrepareConv(Problem& problem);
// Few channels and any stride, such as a patch embedding, or any integers: a copy of the windows,
// then a GEMM.
Prepared PrepareUnfoldedConv(Problem& problem);

// As above, with another choice of plan than the cost model's. They decline if there is none.
using Planner = FunctionRef<std::optional<Plan>(CudaDevice&, const Shape&)>;
Prepared PrepareMatMulWith(Planner planner, Problem& problem);
Prepared PrepareConvWith(Planner planner, Problem& problem);

}  // namespace tiercel::cuda::hopper
