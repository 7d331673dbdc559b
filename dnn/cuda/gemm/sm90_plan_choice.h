#pragma once

#include <optional>

#include "dnn/cuda/gemm/sm90_schedule.h"
#include "dnn/cuda/runtime/device.h"

namespace tiercel::cuda::gemm {

// The cost model's favourite, unless tuning has found a faster plan. The shape has no
// WhyGemmUnsupported.
std::optional<GemmPlan> ChoosePlan(CudaDevice& device, const GemmShape& shape);

}  // namespace tiercel::cuda::gemm
