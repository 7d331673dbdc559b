#include "dnn/cuda/trees/trees.cuh"

#include "dnn/cuda/jit/launch.h"

namespace tiercel::cuda::trees {
namespace {

ReduceKind FoldOf(Combine combine) {
  if (combine == Combine::kMul) return ReduceKind::kProduct;
  if (combine == Combine::kMax) return ReduceKind::kMax;
  return combine == Combine::kMin ? ReduceKind::kMin : ReduceKind::kSum;
}

}  // namespace

Prepared PrepareTrees(Problem& problem) {
  const Combine combine = problem.op<TreesOp>().combine;
  if (combine == Combine::kReplace) return Decline("trees whose results replace one another");
  for (int i = 0; i < problem.input_count(); ++i) problem.RequireInput(i);
  const TensorDesc& y = problem.output();
  const TreesParams params = {problem.input(0).shape[1], problem.input(1).shape[0],
                              problem.input(2).shape[0], problem.input(4).shape[0], y.shape[1]};
  KernelBuilder builder;
  builder.Type("X", problem.input(0).type);
  builder.Type("Thresholds", problem.input(3).type);
  builder.Type("Leaves", problem.input(4).type);
  builder.Type("Y", y.type);
  builder.Fold(FoldOf(combine), DType::kFloat64);
  return Generate(problem, builder, "trees/trees.cuh", "trees",
                  {y.shape[0], GridFor(params.outputs).x}, params);
}

}  // namespace tiercel::cuda::trees
