#pragma once

#include <optional>
#include <span>

#include "dnn/core/problem.h"
#include "dnn/cuda/conv/mobile_block_tiling.h"

// Inverted residuals, and depthwise then pointwise convolutions, as one kernel. It takes float16
// and bfloat16, constant weights, standard epilogues and channels in multiples of 8.

namespace tiercel::cuda::conv {

Prepared PrepareBlock(std::span<Problem> members);
// With the tiling that `choose` gives, if it gives one.
Prepared PrepareBlockWith(std::span<Problem> members,
                          FunctionRef<std::optional<BlockTiling>(const BlockWork&)> choose);

// A depthwise convolution alone, under the same conditions.
Prepared PrepareDepthwiseMma(Problem& problem);

}  // namespace tiercel::cuda::conv
