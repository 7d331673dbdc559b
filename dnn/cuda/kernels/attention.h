#pragma once

#include "dnn/core/problem.h"
#include "dnn/cuda/kernels/device/group_attention_params.h"

namespace tiercel::cuda::kernels {

// float16 and bfloat16 on sm_90a's warp groups, for depths that are multiples of 8 up to 128, masks
// that are the same for all queries, and enough rows to fill the GPU.
Prepared PrepareGroupAttention(Problem& problem);
// On at most so many blocks.
Prepared PrepareGroupAttentionWith(Problem& problem, const GroupAttentionTiling& tiling,
                                   int blocks);

// float16 and bfloat16 on mma.sync, for depths that are multiples of 8 up to 256.
Prepared PrepareMmaAttention(Problem& problem);
Prepared PrepareMmaAttentionWith(Problem& problem, const AttentionTiling& tiling);

// Any depths, strides and float types but float64.
Prepared PrepareSimtAttention(Problem& problem);

}  // namespace tiercel::cuda::kernels
