#pragma once

#include "dnn/core/problem.h"

// Softmax and Norm. dnn/cpu/algorithms.cc names these and puts them in order.

namespace tiercel::cpu {

Prepared PrepareSoftmax(Problem& problem);
Prepared PrepareNorm(Problem& problem);

}  // namespace tiercel::cpu
