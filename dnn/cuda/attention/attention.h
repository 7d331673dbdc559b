#pragma once

#include "dnn/core/problem.h"
#include "dnn/cuda/attention/params.h"

namespace tiercel::cuda::attention {

struct AttentionStep;

// float16 and bfloat16 on mma.sync, for head sizes that are multiples of 8 up to 256.
Prepared PrepareMmaAttention(Problem& problem);
Prepared PrepareMmaAttentionWith(Problem& problem, const AttentionTiling& tiling);

// With at most so many rows for a key head, that kernel is the fastest on every GPU.
inline constexpr int kDecodingRows = 16;
// Starts compiling it ahead of need.
Status CompileDecodingAttention(const AttentionStep& step);

// Any head sizes, strides and float types but float64.
Prepared PrepareSimtAttention(Problem& problem);

}  // namespace tiercel::cuda::attention
