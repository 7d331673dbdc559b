#pragma once

#include "dnn/cuda/runtime/catalog.h"

namespace tiercel::cuda::hopper {

// MatMul and Conv with constant weights, on the warp-group tensor cores of compute capability 9.0.
extern const Catalog kCatalog;

}  // namespace tiercel::cuda::hopper
