#pragma once

#include "dnn/cuda/runtime/catalog.h"

namespace tiercel::cuda::local {

// LocalConv, on every GPU. No kernel's shared memory depends on the image's size. The sources
// include those of kernels::kCatalog, which the device must have too.
extern const Catalog kCatalog;

}  // namespace tiercel::cuda::local
