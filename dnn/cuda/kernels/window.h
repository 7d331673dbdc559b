#pragma once

#include "dnn/core/problem.h"

// Sliding windows that keep the channels apart, in one or two dimensions, on any float type but
// float64.

namespace tiercel::cuda::kernels {

Prepared PreparePool(Problem& problem);
// Constant weights, one filter for each channel, and the standard epilogue.
Prepared PrepareDepthwise(Problem& problem);

}  // namespace tiercel::cuda::kernels
