#pragma once

#include "dnn/core/problem.h"

// Dft. dnn/cpu/algorithms.cc names this.

namespace tiercel::cpu {

Prepared PrepareDft(Problem& problem);

}  // namespace tiercel::cpu
