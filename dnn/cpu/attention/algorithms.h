#pragma once

#include "dnn/core/problem.h"

// Fused attention. dnn/cpu/algorithms.cc names these and puts them in order.

namespace tiercel::cpu {

Prepared PrepareAttention(Problem& problem);  // And PackedAttention.
Prepared PreparePagedAttention(Problem& problem);
Prepared PrepareAppendPages(Problem& problem);

}  // namespace tiercel::cpu
