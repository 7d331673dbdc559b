#pragma once

#include "dnn/core/problem.h"

namespace tiercel::vulkan {

Prepared PrepareAttention(Problem& problem);

}  // namespace tiercel::vulkan
