#include "dnn/cuda/indexing/resample.cuh"

#include <algorithm>

#include "dnn/cuda/jit/launch.h"
#include "dnn/gpu/resampling.h"
#include "dnn/gpu/walk.h"

namespace tiercel::cuda::indexing {

Prepared PrepareResample(Problem& problem) {
  const TensorDesc& x = problem.input(0);
  const TensorDesc& y = problem.output();
  const gpu::Resampling walks(problem, gpu::PackWidth(x.type, y.type));
  const ResampleParams params = {walks.taps, walks.size, walks.stride,
                                 gpu::MakeWalk<3>(walks.descs)};
  KernelBuilder builder;
  builder.IndexType(std::max(gpu::Reach(y), gpu::Reach(x)));
  builder.Type("X", x.type);
  builder.Type("Y", y.type);
  builder.Type("Weight", problem.input(2).type);
  builder.Type("Total", y.type == DType::kFloat64 ? y.type : DType::kFloat32);
  builder.Constant("kWidth", walks.width);
  return Generate(problem, builder, "indexing/resample.cuh", "resample", GridFor(params.walk.count),
                  params);
}

}  // namespace tiercel::cuda::indexing
