#pragma once

#include "dnn/core/problem.h"
#include "dnn/cuda/kernels/device/attention_params.h"

namespace tiercel::cuda::kernels {

// float16 and bfloat16 on tensor cores, for depths that are multiples of 8 up to 256.
Prepared PrepareMmaAttention(Problem& problem);
Prepared PrepareMmaAttentionWith(Problem& problem, const AttentionTiling& tiling);

// Any depths, strides and float types but float64.
Prepared PrepareSimtAttention(Problem& problem);

}  // namespace tiercel::cuda::kernels
