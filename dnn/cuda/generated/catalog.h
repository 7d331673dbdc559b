#pragma once

#include "dnn/cuda/runtime/catalog.h"

namespace tiercel::cuda::generated {

// Kernels that NVRTC compiles for the types and layouts at hand. They serve every GPU.
extern const Catalog kCatalog;
// Those among them that beat any other on the few steps that they accept.
extern const Catalog kPreferredCatalog;

}  // namespace tiercel::cuda::generated
