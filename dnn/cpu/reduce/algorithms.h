#pragma once

#include "dnn/core/problem.h"

// Reduce, Scan and TopK. dnn/cpu/algorithms.cc names these and puts them in order.

namespace tiercel::cpu {

Prepared PrepareReduce(Problem& problem);
Prepared PrepareScan(Problem& problem);
Prepared PrepareTopK(Problem& problem);

}  // namespace tiercel::cpu
