#pragma once

#include "dnn/cuda/runtime/catalog.h"

namespace tiercel::cuda::libraries {

// MatMul through cuBLASLt and Conv through cuDNN. Each library is opened when a step first needs
// it. These also use the includes of the generated kernels' catalog.
extern const Catalog kCatalog;

}  // namespace tiercel::cuda::libraries
