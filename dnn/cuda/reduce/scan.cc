#include "dnn/cuda/jit/launch.h"
#include "dnn/cuda/jit/rows.h"

namespace tiercel::cuda::reduce {

Prepared PrepareScan(Problem& problem) {
  const auto& op = problem.op<ScanOp>();
  const TensorDesc& x = problem.input(0);
  const auto axis = static_cast<int>((problem.inputs()[1].host_values[0] + x.rank()) % x.rank());
  KernelBuilder builder;
  const RowParams params = DescribeRows(problem, x, problem.output(), axis, builder);
  // A running sum passes through many more roundings than a tree of sums does.
  builder.Fold(op.product ? ReduceKind::kProduct : ReduceKind::kSum,
               IsFloat(x.type) ? DType::kFloat64 : x.type);
  builder.Constant("kExclusive", op.exclusive);
  return Generate(problem, builder, "reduce/scan.cuh", "scan", RowGrid(params), params);
}

}  // namespace tiercel::cuda::reduce
