#include "dnn/cuda/detection/roi_pool.cuh"

#include "dnn/cuda/jit/launch.h"

namespace tiercel::cuda::detection {

Prepared PrepareRoiPool(Problem& problem) {
  const auto& op = problem.op<RoiPoolOp>();
  const TensorDesc& x = problem.RequireInput(0);
  problem.RequireInput(2);
  const RoiPoolParams params = {problem.output().elements(),
                                x.shape[0],
                                x.shape[1],
                                x.shape[2],
                                x.shape[3],
                                op.height,
                                op.width,
                                op.samples};
  KernelBuilder builder;
  builder.Type("X", x.type);
  builder.Type("Boxes", problem.RequireInput(1).type);
  builder.Type("Y", problem.output().type);
  builder.Constant("kKind", static_cast<int>(op.kind));
  return Generate(problem, builder, "detection/roi_pool.cuh", "roi_pool", GridFor(params.count),
                  params);
}

}  // namespace tiercel::cuda::detection
