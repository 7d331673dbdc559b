#pragma once

#include "dnn/core/problem.h"

namespace tiercel::vulkan {

Prepared PrepareDepthwise(Problem& problem);
Prepared PreparePool(Problem& problem);

}  // namespace tiercel::vulkan
