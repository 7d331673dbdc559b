#pragma once

#include <span>

#include "dnn/core/problem.h"

// Convolutions. dnn/cpu/algorithms.cc names these and puts them in order.

namespace tiercel::cpu {

class FloatGemm;

Prepared PrepareDepthwiseConv(Problem& problem);
Prepared PrepareFewFiltersConv(Problem& problem);
Prepared PrepareWinogradConv(Problem& problem);
Prepared PrepareStemConv(Problem& problem);
Prepared PrepareNarrowGroupsConv(Problem& problem);
Prepared PrepareDirectConv(Problem& problem);
// For a problem that WindowShape accepts.
Prepared PrepareDirectConvWith(Problem& problem, const FloatGemm& float_gemm);
Prepared PrepareDepthwiseDots(Problem& problem);
Prepared PrepareIntegerDepthwiseConv(Problem& problem);
Prepared PrepareIntegerWinogradConv(Problem& problem);
Prepared PrepareIntegerConv(Problem& problem);

// A depthwise Conv and a pointwise one, with or without a pointwise one before them.
Prepared PrepareSeparableConvs(std::span<Problem> members);

// namespace tiercel::cpu
Prepared PrepareLocalConv(Problem& problem);

}  // namespace tiercel::cpu
