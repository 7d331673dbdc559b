#pragma once

#include "dnn/core/problem.h"

namespace tiercel::vulkan {

Prepared PrepareFewRows(Problem& problem);
Prepared PrepareMatrixTiles(Problem& problem);
Prepared PreparePlainTiles(Problem& problem);
Prepared PrepareBlockGather(Problem& problem);

}  // namespace tiercel::vulkan
