#include "dnn/cuda/elementwise/iota.cuh"

#include "dnn/cuda/jit/launch.h"

namespace tiercel::cuda::elementwise {

Prepared PrepareIota(Problem& problem) {
  const CountParams params = {problem.output().elements()};
  KernelBuilder builder;
  return Generate(problem, builder, "elementwise/iota.cuh", "iota", GridFor(params.count), params);
}

}  // namespace tiercel::cuda::elementwise
