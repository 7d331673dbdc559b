#include "dnn/cuda/indexing/non_zero.cuh"

#include <algorithm>

#include "dnn/cuda/jit/launch.h"

namespace tiercel::cuda::indexing {

Prepared PrepareNonZero(Problem& problem) {
  const TensorDesc& x = problem.RequireInput(0);
  NonZeroParams params = {x.elements(), x.rank(), {}};
  std::ranges::copy(x.shape, params.sizes);
  KernelBuilder builder;
  builder.Type("X", x.type);
  return Generate(problem, builder, "indexing/non_zero.cuh", "non_zero", {}, params);
}

}  // namespace tiercel::cuda::indexing
