#pragma once

#include <cstdint>

#include "dnn/core/inline_vector.h"
#include "dnn/cuda/conv/mobile_block_params.h"
#include "dnn/cuda/runtime/launch_config.h"

// Choosing how a MobileNet block's work is divided. Nothing here needs a GPU.

namespace tiercel::cuda::conv {

struct BlockWork {
  // Under the layout's tiling.
  LaunchConfig Launch() const;

  BlockLayout layout = {};
  int64_t images = 0;
  PlaneAxis y = {};
  PlaneAxis x = {};
  DeviceLimits limits;
};

inline constexpr int kMaxBlockTilings = 8;
using BlockTilings = InlineVector<BlockTiling, kMaxBlockTilings + 1>;

// The tilings that fit the GPU and promise the least time, from the best on. There may be none.
BlockTilings BestBlockTilings(BlockWork work);

// For a depthwise convolution alone.
BlockTiling FilterTiling(const BlockWork& work);

}  // namespace tiercel::cuda::conv
