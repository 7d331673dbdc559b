#pragma once

#include "dnn/core/problem.h"

namespace tiercel::cuda::kernels {

struct NormTiling {
  int row_threads;  // A power of two.
  int threads;      // Of a block: a multiple of that and of a warp.
};

// Rows that fit in one block's registers, read once.
Prepared PrepareRowNorm(Problem& problem);
Prepared PrepareRowNormWith(Problem& problem, const NormTiling& tiling);

}  // namespace tiercel::cuda::kernels
