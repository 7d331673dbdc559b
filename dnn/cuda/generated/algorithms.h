#pragma once

#include "dnn/core/problem.h"

namespace tiercel::cuda::generated {

Prepared PrepareMap(Problem& problem);

Prepared PrepareReduce(Problem& problem);
Prepared PrepareSoftmax(Problem& problem);
Prepared PrepareNorm(Problem& problem);
Prepared PrepareScan(Problem& problem);
Prepared PrepareTopK(Problem& problem);

Prepared PrepareScatter(Problem& problem);
Prepared PrepareGather(Problem& problem);
Prepared PreparePad(Problem& problem);
Prepared PrepareIota(Problem& problem);
Prepared PrepareNonZero(Problem& problem);

Prepared PrepareRoiPool(Problem& problem);
Prepared PrepareSuppress(Problem& problem);
Prepared PrepareDft(Problem& problem);
Prepared PrepareTrees(Problem& problem);

// Products so small that a launch is most of their time, with any epilogue.
Prepared PrepareTinyMatMul(Problem& problem);
Prepared PrepareTinyConv(Problem& problem);

// The last resort, for any type and shape. They decline epilogues, which then run as Maps.
Prepared PreparePlainMatMul(Problem& problem);
Prepared PreparePlainConv(Problem& problem);
Prepared PreparePlainPool(Problem& problem);

}  // namespace tiercel::cuda::generated
