#pragma once

#include "dnn/core/allocator.h"
#include "dnn/cuda/runtime/device.h"

namespace tiercel::cuda {

// Every algorithm of the CUDA backend.
Catalogs AllCatalogs();

// Opens a GPU with all the catalogs and the environment's settings.
Result<Owned<CudaDevice>> OpenDevice(int ordinal, Allocator& host);

}  // namespace tiercel::cuda
