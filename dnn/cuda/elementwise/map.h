#pragma once

#include "dnn/core/problem.h"

namespace tiercel::cuda::elementwise {

// Compiles the scalar program into a kernel for operands of any strides.
Prepared PrepareMap(Problem& problem);

}  // namespace tiercel::cuda::elementwise
