#pragma once

#include "dnn/cuda/runtime/catalog.h"

namespace tiercel::cuda::decoding {

// What a decoder needs for a token: products and attention of a few rows, and products with
// block-quantised weights. The sources include those of kernels::kCatalog, which the device must
// have too.
extern const Catalog kCatalog;

}  // namespace tiercel::cuda::decoding
