#pragma once

#include "dnn/core/problem.h"

// MatMul and its kin. dnn/cpu/algorithms.cc names these and puts them in order.

namespace tiercel::cpu {

Prepared PrepareGemv(Problem& problem);
Prepared PrepareNarrowMatMul(Problem& problem);
Prepared PrepareMatMul(Problem& problem);
Prepared PrepareTypedMatMul(Problem& problem);
Prepared PrepareRoundedBlockMatMul(Problem& problem);
Prepared PrepareFewRowsBlockMatMul(Problem& problem);
Prepared PrepareDecodedBlockMatMul(Problem& problem);
Prepared PrepareBlockGather(Problem& problem);
Prepared PrepareExpertMatMul(Problem& problem);
Prepared PrepareIntegerMatMul(Problem& problem);

}  // namespace tiercel::cpu
