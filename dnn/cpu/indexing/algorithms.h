#pragma once

#include "dnn/core/problem.h"

// Gather, Resample, Scatter, Pad, Iota, NonZero and Lookup. dnn/cpu/algorithms.cc names these and
// puts them in order.

namespace tiercel::cpu {

Prepared PreparePad(Problem& problem);
Prepared PrepareGather(Problem& problem);
Prepared PrepareResample(Problem& problem);
Prepared PrepareScatter(Problem& problem);
Prepared PrepareIota(Problem& problem);
Prepared PrepareNonZero(Problem& problem);
Prepared PrepareLookup(Problem& problem);

}  // namespace tiercel::cpu
