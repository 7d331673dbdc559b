#include "dnn/cuda/jit/launch.h"
#include "dnn/cuda/jit/rows.h"
#include "dnn/cuda/top_k/ranking.cuh"

namespace tiercel::cuda::top_k {

Prepared PrepareTopK(Problem& problem) {
  constexpr int64_t kMostByRepeating = 8;
  // Ordering the selected elements takes time in the square of their number.
  constexpr int64_t kMostBySelecting = 8192;
  const auto& op = problem.op<TopKOp>();
  KernelBuilder builder;
  const TopKParams params = {
      DescribeRows(problem, problem.input(0), problem.output(), op.axis, builder),
      problem.output().shape[op.axis]};
  builder.Constant("kSmallest", op.smallest);
  if (params.k <= kMostByRepeating || params.row.length <= 64) {
    return Generate(problem, builder, "top_k/top_few.cuh", "top_few", RowGrid(params.row), params);
  }
  if (params.k > kMostBySelecting || params.row.length > INT32_MAX) {
    return Decline("k is above 8,192, or the axis is longer than 2^31 - 1");
  }
  Prepared prepared =
      Generate(problem, builder, "top_k/top_many.cuh", "top_many", {params.row.rows.count}, params);
  prepared.workspace_bytes = params.row.rows.count * params.k * 2 * sizeof(int64_t);
  return prepared;
}

}  // namespace tiercel::cuda::top_k
