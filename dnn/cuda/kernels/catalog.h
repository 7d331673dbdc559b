#pragma once

#include "dnn/cuda/runtime/catalog.h"

namespace tiercel::cuda::kernels {

// Hand-tuned kernels for the steps between a model's matrix products. NVRTC specialises them.
extern const Catalog kCatalog;

}  // namespace tiercel::cuda::kernels
