#pragma once

#include <cstdint>
#include <optional>

#include "dnn/core/function_ref.h"
#include "dnn/cuda/kernels/device/block_params.h"
#include "dnn/cuda/runtime/launch_config.h"

// Choosing how a MobileNet block's work is divided. Nothing here needs a GPU.

namespace tiercel::cuda::kernels {

struct BlockWork {
  // Under the layout's tiling.
  LaunchConfig Launch() const;

  BlockLayout layout = {};
  int64_t images = 0;
  Extent y = {};
  Extent x = {};
  DeviceLimits limits;
};

// Calls visit(tiling, estimated microseconds) for each tiling that fits the GPU.
void ForEachBlockTiling(BlockWork work, FunctionRef<void(const BlockTiling&, double)> visit);
// The one with the least estimate.
std::optional<BlockTiling> ChooseBlockTiling(const BlockWork& work);

}  // namespace tiercel::cuda::kernels
