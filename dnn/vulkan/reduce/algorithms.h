#pragma once

#include "dnn/core/problem.h"

namespace tiercel::vulkan {

Prepared PrepareReduce(Problem& problem);
Prepared PrepareSoftmax(Problem& problem);
Prepared PrepareNorm(Problem& problem);
Prepared PrepareGroupNorm(Problem& problem);
Prepared PrepareScan(Problem& problem);
Prepared PrepareTop1(Problem& problem);

}  // namespace tiercel::vulkan
