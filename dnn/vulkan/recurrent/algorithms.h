#pragma once

#include "dnn/core/problem.h"

namespace tiercel::vulkan {

Prepared PrepareRecurrent(Problem& problem);

}  // namespace tiercel::vulkan
