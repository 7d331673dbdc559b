#pragma once

#include "dnn/core/problem.h"

// Tree ensembles. dnn/cpu/algorithms.cc names these and puts them in order.

namespace tiercel::cpu {

Prepared PrepareTrees(Problem& problem);

}  // namespace tiercel::cpu
