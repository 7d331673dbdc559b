#pragma once

#include "dnn/core/problem.h"

// Map. dnn/cpu/algorithms.cc names these and puts them in order.

namespace tiercel::cpu {

Prepared PrepareCopy(Problem& problem);
Prepared PrepareMap(Problem& problem);

}  // namespace tiercel::cpu
