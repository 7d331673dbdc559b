#include "dnn/cuda/norm/generic.cuh"

#include "dnn/cuda/jit/launch.h"
#include "dnn/cuda/jit/rows.h"

namespace tiercel::cuda::norm {

// Takes any type and any length of row.
Prepared PrepareNorm(Problem& problem) {
  const auto& op = problem.op<NormOp>();
  const int inputs = problem.input_count();
  for (int i = 0; i < inputs; ++i) problem.RequireInput(i);
  const TensorDesc& x = problem.input(0);
  const int64_t length = ElementCount(std::span(x.shape).subspan(op.axis));
  const Dims rows = {x.elements() / length, length};
  KernelBuilder builder;
  const GenericNormParams params = {
      DescribeRows(problem, TensorDesc::Dense(x.type, rows),
                   TensorDesc::Dense(problem.output().type, rows), 1, builder),
      op.epsilon};
  builder.Type("Scale", problem.input(inputs > 1 ? 1 : 0).type);
  builder.Type("Bias", problem.input(inputs - 1).type);
  builder.Type("Real", NeedsWideSquares(op) ? DType::kFloat64 : AccumulatorType(x.type));
  builder.Constant("kCenter", op.center);
  builder.Constant("kInputs", inputs);
  return Generate(problem, builder, "norm/generic.cuh", "normalize", RowGrid(params.row), params);
}

Prepared PrepareSoftmax(Problem& problem) {
  const auto& op = problem.op<SoftmaxOp>();
  KernelBuilder builder;
  const RowParams params =
      DescribeRows(problem, problem.input(0), problem.output(), op.axis, builder);
  builder.Constant("kLog", op.log);
  return Generate(problem, builder, "norm/softmax.cuh", "softmax", RowGrid(params), params);
}

}  // namespace tiercel::cuda::norm
