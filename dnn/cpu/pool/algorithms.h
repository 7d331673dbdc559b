#pragma once

#include "dnn/core/problem.h"

// Pooling. dnn/cpu/algorithms.cc names these and puts them in order.

namespace tiercel::cpu {

Prepared PrepareIntegerPool(Problem& problem);
Prepared PreparePool(Problem& problem);
Prepared PrepareRoiPool(Problem& problem);

}  // namespace tiercel::cpu
