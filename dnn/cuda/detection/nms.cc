#include "dnn/cuda/detection/nms.cuh"

#include <algorithm>

#include "dnn/cuda/jit/launch.h"

// Non-maximum suppression (NMS).

namespace tiercel::cuda::detection {
namespace {

// The work grows with the square of the size, and the host's does not.
constexpr int64_t kMostBoxes = 1 << 17;

struct NmsKernel final : BoundKernel<NmsParams> {
  using BoundKernel::BoundKernel;

  Status Run(const RunArgs& args) override {
    using enum NmsStage;
    for (const NmsStage stage : {kRank, kChoose, kList}) {
      params().stage = stage;
      grid() = stage == kRank ? GridFor(params().groups * params().boxes) : Dim3{params().groups};
      TIERCEL_TRY(BoundKernel::Run(args));
    }
    return {};
  }
};

}  // namespace

Prepared PrepareNms(Problem& problem) {
  const Dims shape = problem.input(1).shape;
  if (problem.output().elements() == 0) return Decline("no boxes");
  if (shape[2] > kMostBoxes) return Decline("more than 131,072 boxes");
  const int64_t groups = shape[0] * shape[1];
  const NmsParams params = {NmsStage::kRank, groups, shape[1], shape[2],
                            problem.output().shape[0] / groups};
  KernelBuilder builder;
  builder.Type("Boxes", problem.RequireInput(0).type);
  builder.Type("Scores", problem.RequireInput(1).type);
  builder.Type("Limit", problem.input(2).type);
  builder.Type("Floor", problem.input(3).type);
  const Dim3 largest = {std::max(groups, GridFor(groups * params.boxes).x)};
  Prepared prepared =
      Generate<NmsParams, NmsKernel>(problem, builder, "detection/nms.cuh", "nms", largest, params);
  prepared.workspace_bytes = groups * (4 * params.most + 1 + params.boxes) * sizeof(float);
  return prepared;
}

}  // namespace tiercel::cuda::detection
