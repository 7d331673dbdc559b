#pragma once

#include "dnn/core/allocator.h"
#include "dnn/cuda/runtime/device.h"

namespace tiercel::cuda {

// Every algorithm of the CUDA backend.
AlgorithmList AllAlgorithms();

// Opens a GPU with all the algorithms and the environment's settings.
Result<Owned<CudaDevice>> OpenDevice(int ordinal, Allocator& host);

}  // namespace tiercel::cuda
