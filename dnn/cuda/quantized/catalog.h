#pragma once

#include "dnn/cuda/runtime/catalog.h"

namespace tiercel::cuda::quantized {

// MatMul, Conv and max pooling of 8-bit integers, on every GPU. The sources include those of
// generated::kCatalog and kernels::kCatalog, which the device must have too.
extern const Catalog kCatalog;

}  // namespace tiercel::cuda::quantized
