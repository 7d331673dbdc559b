#pragma once

#include "dnn/core/problem.h"

// Recurrent layers. dnn/cpu/algorithms.cc names these and puts them in order.

namespace tiercel::cpu {

Prepared PrepareRecurrent(Problem& problem);

}  // namespace tiercel::cpu
