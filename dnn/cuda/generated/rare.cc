#include <algorithm>

#include "dnn/cuda/generated/algorithms.h"
#include "dnn/cuda/generated/launch.h"

// Detection, Fourier transforms and trees.

namespace tiercel::cuda::generated {
namespace {

// The work of these grows with the square of the size, and the host's does not.
constexpr int64_t kMostBoxes = 1 << 17;
constexpr int64_t kLongestSignal = 1 << 12;

class SuppressKernel final : public Kernel {
 public:
  SuppressKernel(const Launch& launch, const SuppressParams& params)
      : launch_(launch), params_(params) {}

  Status Run(const RunArgs& args) override {
    using enum SuppressStage;
    for (const SuppressStage stage : {kRank, kChoose, kList}) {
      params_.stage = stage;
      launch_.config.grid =
          stage == kRank ? GridFor(params_.groups * params_.boxes) : Dim3{params_.groups};
      TIERCEL_TRY(launch_.Run(args, params_));
    }
    return {};
  }

 private:
  Launch launch_;
  SuppressParams params_;
};

ReduceKind FoldOf(Combine combine) {
  if (combine == Combine::kMul) return ReduceKind::kProduct;
  if (combine == Combine::kMax) return ReduceKind::kMax;
  return combine == Combine::kMin ? ReduceKind::kMin : ReduceKind::kSum;
}

}  // namespace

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
  Text text;
  text.Type("X", x.type);
  text.Type("Boxes", problem.RequireInput(1).type);
  text.Type("Y", problem.output().type);
  text.Number("kKind", static_cast<int>(op.kind));
  return Generate(problem, text, "roi_pool", GridFor(params.count), params);
}

Prepared PrepareSuppress(Problem& problem) {
  const Dims shape = problem.input(1).shape;
  if (problem.output().elements() == 0) return Decline("no boxes");
  if (shape[2] > kMostBoxes) return Decline("too many boxes");
  const int64_t groups = shape[0] * shape[1];
  const SuppressParams params = {SuppressStage::kRank, groups, shape[1], shape[2],
                                 problem.output().shape[0] / groups};
  Text text;
  text.Type("Boxes", problem.RequireInput(0).type);
  text.Type("Scores", problem.RequireInput(1).type);
  text.Type("Limit", problem.input(2).type);
  text.Type("Floor", problem.input(3).type);
  const Dim3 largest = {std::max(groups, GridFor(groups * params.boxes).x)};
  TIERCEL_ASSIGN(const Launch launch,
                 Launch::Make(problem.device<CudaDevice>(), text, "suppress", largest));
  if (launch.declined != nullptr) return Decline(launch.declined);
  Prepared prepared = problem.NewKernel<SuppressKernel>(launch, params);
  prepared.workspace_bytes = groups * (4 * params.most + 1 + params.boxes) * sizeof(float);
  return prepared;
}

Prepared PrepareDft(Problem& problem) {
  const TensorDesc& x = problem.RequireInput(0);
  const DftParams params = {x.elements() / 2, x.shape[x.rank() - 2], problem.op<DftOp>().inverse};
  if (params.length > kLongestSignal) return Decline("a long signal");
  Text text;
  text.Type("X", x.type);
  text.Type("Y", problem.output().type);
  return Generate(problem, text, "dft", GridFor(params.count), params);
}

Prepared PrepareTrees(Problem& problem) {
  const Combine combine = problem.op<TreesOp>().combine;
  if (combine == Combine::kReplace) return Decline("trees that replace each other");
  for (int i = 0; i < problem.input_count(); ++i) problem.RequireInput(i);
  const TensorDesc& y = problem.output();
  const TreesParams params = {problem.input(0).shape[1], problem.input(1).shape[0],
                              problem.input(2).shape[0], problem.input(4).shape[0], y.shape[1]};
  Text text;
  text.Type("X", problem.input(0).type);
  text.Type("Thresholds", problem.input(3).type);
  text.Type("Leaves", problem.input(4).type);
  text.Type("Y", y.type);
  text.Fold(FoldOf(combine), DType::kFloat64);
  return Generate(problem, text, "trees", {y.shape[0], GridFor(params.outputs).x}, params);
}

}  // namespace tiercel::cuda::generated
