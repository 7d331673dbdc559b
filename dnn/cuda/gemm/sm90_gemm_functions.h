#pragma once

#include "dnn/core/dtype.h"
#include "dnn/core/status.h"
#include "dnn/cuda/gemm/sm90_tiles.h"
#include "dnn/cuda/runtime/device.h"

// The GEMM kernel's code on a GPU: one function for each type of activations and each tile.

namespace tiercel::cuda::gemm {

// `tile` is one of TilesFor(type). Only the first call for it reaches the driver.
Result<const Function*> LoadGemm(CudaDevice& device, DType type, const Tile& tile);

Status LoadEveryGemm(CudaDevice& device, DType type);

}  // namespace tiercel::cuda::gemm
