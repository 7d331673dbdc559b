#pragma once

#include "dnn/core/allocator.h"
#include "dnn/cuda/runtime/device.h"

namespace tiercel::cuda {

// Every algorithm of the CUDA backend.
Catalog FullCatalog();

// Opens a GPU with the full catalog and the environment's settings.
Result<Owned<CudaDevice>> OpenDevice(int ordinal, Allocator& host);

}  // namespace tiercel::cuda
