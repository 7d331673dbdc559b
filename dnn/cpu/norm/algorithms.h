#pragma once

#include "dnn/core/problem.h"

// Softmax and the norms. dnn/cpu/algorithms.cc names these and puts them in order.

namespace tiercel::cpu {

Prepared PrepareSoftmax(Problem& problem);
Prepared PrepareNorm(Problem& problem);
Prepared PrepareDoubleRows(Problem& problem);
Prepared PrepareGroupNorm(Problem& problem);

}  // namespace tiercel::cpu
