#pragma once

#include "dnn/core/problem.h"

namespace tiercel::vulkan {

Prepared PrepareMap(Problem& problem);
Prepared PrepareIota(Problem& problem);

}  // namespace tiercel::vulkan
