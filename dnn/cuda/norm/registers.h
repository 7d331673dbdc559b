#pragma once

#include <span>

#include "dnn/core/problem.h"
#include "dnn/cuda/quantization/quantized_result.h"

namespace tiercel::cuda::norm {

struct NormTiling {
  int row_threads;  // A power of two.
  int threads;      // Of a block: a multiple of that and of a warp.
};

// Rows that fit in one block's registers, read once.
Prepared PrepareRowNorm(Problem& problem);
Prepared PrepareRowNormWith(Problem& problem, const NormTiling& tiling,
                            const QuantizedResult& result = {});
// For GroupKind::kQuantizedResult and kQuantizedCopy.
Prepared PrepareQuantizingNorm(std::span<Problem> members);
Prepared PrepareNormWithQuantizedCopy(std::span<Problem> members);

}  // namespace tiercel::cuda::norm
