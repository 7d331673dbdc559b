#pragma once

#include <span>

#include "dnn/core/problem.h"

// The CPU's algorithms. device.cc names them and puts them in order.

namespace tiercel::cpu {

class Multiplier;

Prepared PrepareCopy(Problem& problem);
Prepared PrepareMap(Problem& problem);
Prepared PrepareMatrixVector(Problem& problem);
Prepared PrepareMatMul(Problem& problem);
Prepared PrepareRoundedBlockMatMul(Problem& problem);
Prepared PrepareFewRowsBlockMatMul(Problem& problem);
Prepared PrepareDecodedBlockMatMul(Problem& problem);
Prepared PrepareDepthwiseConv(Problem& problem);
Prepared PrepareWinogradConv(Problem& problem);
Prepared PrepareStemConv(Problem& problem);
Prepared PrepareNarrowGroupsConv(Problem& problem);
Prepared PrepareDirectConv(Problem& problem);
Prepared PrepareDirectConvWith(Problem& problem, const Multiplier& multiplier);
Prepared PrepareIntegerMatMul(Problem& problem);
Prepared PrepareIntegerDepthwiseConv(Problem& problem);
Prepared PrepareIntegerWinogradConv(Problem& problem);
Prepared PrepareIntegerConv(Problem& problem);
Prepared PrepareBytePool(Problem& problem);
Prepared PreparePool(Problem& problem);
Prepared PrepareAttention(Problem& problem);
Prepared PrepareReduce(Problem& problem);
Prepared PrepareIntegerSum(Problem& problem);
Prepared PrepareSoftmax(Problem& problem);
Prepared PrepareNorm(Problem& problem);
Prepared PreparePad(Problem& problem);
Prepared PrepareGather(Problem& problem);
Prepared PrepareScatter(Problem& problem);
Prepared PrepareTopK(Problem& problem);
Prepared PrepareIota(Problem& problem);
Prepared PrepareRoiPool(Problem& problem);
Prepared PrepareTrees(Problem& problem);

// A depthwise Conv and a pointwise one, with or without a pointwise one before them.
Prepared PrepareSeparableConvs(std::span<Problem> members);

}  // namespace tiercel::cpu
