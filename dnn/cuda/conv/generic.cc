#include "dnn/core/window.h"
#include "dnn/cuda/gemm/int8_mma.h"
#include "dnn/cuda/gemm/tiny.h"
#include "dnn/cuda/jit/launch.h"

// The convolutions that need no kernel tuned for them: two that run on kernels of gemm/, and the
// plain one.

namespace tiercel::cuda::conv {

// Takes a small pointwise convolution.
Prepared PrepareTinyConv(Problem& problem) {
  const auto& op = problem.op<ConvOp>();
  const TensorDesc& x = problem.input(0);
  const TensorDesc& w = problem.input(1);
  const WindowGeometry window = ResolveWindow(op, x.shape, w.shape, problem.output().shape);
  const Dims ones(window.kernel.size(), 1);
  if (op.groups != 1 || window.kernel != ones || window.strides != ones ||
      window.input != window.output || window.pads_begin != Dims(ones.size(), 0)) {
    return Decline("a convolution that is not pointwise");
  }
  // The filters, as a matrix of K by the output's channels.
  const TensorDesc matrix = {
      w.type, {w.shape.back(), w.shape[0]}, {w.strides.back(), w.strides[0]}};
  return gemm::PrepareTinyGemm(problem, {x, x.rank() - 1}, {matrix, 0});
}

Prepared PrepareInt8Conv(Problem& problem) {
  const auto& op = problem.op<ConvOp>();
  const Dims& x = problem.input(0).shape;
  const std::optional<Planes> planes =
      PlanesOf(ResolveWindow(op, x, problem.input(1).shape, problem.output().shape), x.back());
  if (!planes) return Decline("more than two spatial dimensions, or a window too large to index");
  return gemm::PrepareInt8Gemm(problem, *planes, op.pad_value);
}

// The last resort, for any type and shape. It declines an epilogue, which then runs as a Map.
Prepared PreparePlainConv(Problem& problem) {
  const auto& op = problem.op<ConvOp>();
  if (!op.epilogue.empty()) return Decline("an epilogue");
  const TensorDesc& x = problem.RequireInput(0);
  const TensorDesc& w = problem.RequireInput(1);
  problem.RequireOutput(0, problem.output().type);
  DenseWindowParams params =
      DescribeWindow(ResolveWindow(op, x.shape, w.shape, problem.output().shape), problem);
  params.groups = op.groups;
  params.pad_value = op.pad_value;
  KernelBuilder builder;
  builder.GemmTypes(problem.input(0).type, problem.input(1).type, problem.output().type);
  return Generate(problem, builder, "conv/plain.cuh", "conv", GridFor(params.count), params);
}

}  // namespace tiercel::cuda::conv
