#pragma once

#include "dnn/core/problem.h"

namespace tiercel::cuda::kernels {

// A sum or mean over neighbouring axes that are not the last, such as global average pooling. What
// follows them must be a multiple of 16 bytes.
Prepared PreparePixelSum(Problem& problem);

}  // namespace tiercel::cuda::kernels
