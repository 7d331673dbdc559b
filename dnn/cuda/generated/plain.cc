#include "dnn/core/window.h"
#include "dnn/cuda/generated/algorithms.h"
#include "dnn/cuda/generated/launch.h"
#include "dnn/cuda/generated/walk.h"

namespace tiercel::cuda::generated {
namespace {

WindowParams DescribeWindow(const WindowGeometry& window, const Problem& problem) {
  WindowParams params = {};
  params.count = problem.output().elements();
  params.taps = ElementCount(window.kernel);
  params.input_channels = problem.input(0).shape.back();
  params.output_channels = problem.output().shape.back();
  params.rank = window.kernel.size();
  for (int i = 0; i < params.rank; ++i) {
    params.axes[params.rank - 1 - i] = {
        window.input[i],     window.output[i],     window.kernel[i],  window.strides[i],
        window.dilations[i], window.pads_begin[i], window.pads_end[i]};
  }
  return params;
}

}  // namespace

Prepared PreparePlainMatMul(Problem& problem) {
  if (!problem.op<MatMulOp>().epilogue.empty()) return Decline("an epilogue");
  const TensorDesc& a = problem.input(0);
  const TensorDesc& b = problem.input(1);
  const TensorDesc& y = problem.output();
  const auto matrices = [](const TensorDesc& desc) {
    return Select(desc, (1u << (desc.rank() - 2)) - 1);
  };
  const Dims batches = matrices(y).shape;
  const MatMulParams params = {
      a.shape[a.rank() - 2],
      b.shape.back(),
      a.shape.back(),
      {a.strides[a.rank() - 2], a.strides.back()},
      {b.strides[b.rank() - 2], b.strides.back()},
      ShortestWalk(Broadcasted(matrices(a), batches), Broadcasted(matrices(b), batches))};
  Text text;
  text.ProductTypes(problem.input(0).type, problem.input(1).type, problem.output().type);
  const int64_t tiles = CeilDiv(params.rows, kMatMulTile) * CeilDiv(params.columns, kMatMulTile);
  return Generate(problem, text, "matmul", {tiles * params.batches.count}, params);
}

Prepared PreparePlainConv(Problem& problem) {
  const auto& op = problem.op<ConvOp>();
  if (!op.epilogue.empty()) return Decline("an epilogue");
  const TensorDesc& x = problem.RequireInput(0);
  const TensorDesc& w = problem.RequireInput(1);
  WindowParams params =
      DescribeWindow(ResolveWindow(op, x.shape, w.shape, problem.output().shape), problem);
  params.groups = op.groups;
  params.pad_value = op.pad_value;
  Text text;
  text.ProductTypes(problem.input(0).type, problem.input(1).type, problem.output().type);
  return Generate(problem, text, "conv", GridFor(params.count), params);
}

Prepared PreparePlainPool(Problem& problem) {
  const auto& op = problem.op<PoolOp>();
  const TensorDesc& x = problem.RequireInput(0);
  WindowParams params = DescribeWindow(ResolveWindow(op, x.shape, problem.output().shape), problem);
  params.count_padding = op.count_padding;
  Text text;
  text.Type("X", x.type);
  text.Type("Y", problem.output().type);
  text.Number("kAverage", op.kind == PoolKind::kAverage);
  return Generate(problem, text, "pool", GridFor(params.count), params);
}

}  // namespace tiercel::cuda::generated
