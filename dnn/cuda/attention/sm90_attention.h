#pragma once

#include <span>

#include "dnn/core/problem.h"
#include "dnn/cuda/attention/sm90_params.h"
#include "dnn/cuda/quantization/quantized_result.h"

namespace tiercel::cuda::attention {

// float16 and bfloat16 on sm_90a's warp groups, for head sizes that are multiples of 8 up to 128,
// masks that are the same for all queries, and more than 16 rows.
Prepared PrepareSm90Attention(Problem& problem);
// On at most so many blocks.
Prepared PrepareSm90AttentionWith(Problem& problem, const Sm90AttentionTiling& tiling, int blocks,
                                  const QuantizedResult& result = {});
// For GroupKind::kQuantizedResult.
Prepared PrepareQuantizingAttention(std::span<Problem> members);

}  // namespace tiercel::cuda::attention
