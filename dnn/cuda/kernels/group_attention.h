#pragma once

#include <span>

#include "dnn/core/problem.h"
#include "dnn/cuda/kernels/device/group_attention_params.h"
#include "dnn/cuda/kernels/quantized_result.h"

namespace tiercel::cuda::kernels {

// float16 and bfloat16 on sm_90a's warp groups, for depths that are multiples of 8 up to 128, masks
// that are the same for all queries, and more than 16 rows.
Prepared PrepareGroupAttention(Problem& problem);
// On at most so many blocks.
Prepared PrepareGroupAttentionWith(Problem& problem, const GroupAttentionTiling& tiling, int blocks,
                                   const QuantizedResult& result = {});
// For GroupKind::kQuantizedResult.
Prepared PrepareQuantizingAttention(std::span<Problem> members);

}  // namespace tiercel::cuda::kernels
