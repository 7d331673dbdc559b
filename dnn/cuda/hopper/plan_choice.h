#pragma once

#include <optional>

#include "dnn/cuda/hopper/schedule.h"
#include "dnn/cuda/runtime/device.h"

namespace tiercel::cuda::hopper {

// The cost model's favourite, unless tuning has found a faster plan. The shape has no GemmObstacle.
std::optional<Plan> ChoosePlan(CudaDevice& device, const Shape& shape);

}  // namespace tiercel::cuda::hopper
