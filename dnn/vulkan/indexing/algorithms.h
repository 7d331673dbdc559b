#pragma once

#include "dnn/core/problem.h"

namespace tiercel::vulkan {

Prepared PrepareGather(Problem& problem);
Prepared PrepareResample(Problem& problem);
Prepared PreparePad(Problem& problem);

}  // namespace tiercel::vulkan
