#include "dnn/cuda/generated/algorithms.h"
#include "dnn/cuda/generated/launch.h"
#include "dnn/cuda/generated/teams.h"
#include "dnn/cuda/generated/walk.h"

namespace tiercel::cuda::generated {
namespace {

// Also defines Index, X and Y.
RowParams DescribeRows(const Problem& problem, const TensorDesc& x, const TensorDesc& y, int axis,
                       Text& text) {
  const unsigned others = ~(1u << axis);
  RowParams params = {{},
                      x.shape[axis],
                      {x.strides[axis], y.strides[axis]},
                      ShortestWalk(Select(x, others), Select(y, others))};
  params.teams = ChooseTeams(problem, params.rows.count, params.length, params.steps[0],
                             params.rows.axes[0].strides[0], SizeOf(x.type));
  text.IndexType(Reach(x));
  text.Type("X", x.type);
  text.Type("Y", y.type);
  return params;
}

Dim3 TeamGrid(const RowParams& params) { return GridFor(params.rows.count * params.teams.lanes); }

}  // namespace

Prepared PrepareSoftmax(Problem& problem) {
  const auto& op = problem.op<SoftmaxOp>();
  Text text;
  const RowParams params = DescribeRows(problem, problem.input(0), problem.output(), op.axis, text);
  text.Number("kLog", op.log);
  return Generate(problem, text, "softmax", TeamGrid(params), params);
}

Prepared PrepareNorm(Problem& problem) {
  const auto& op = problem.op<NormOp>();
  const int inputs = problem.input_count();
  for (int i = 0; i < inputs; ++i) problem.RequireInput(i);
  const TensorDesc& x = problem.input(0);
  const int64_t length = ElementCount(std::span(x.shape).subspan(op.axis));
  const Dims rows = {x.elements() / length, length};
  Text text;
  const NormParams params = {DescribeRows(problem, TensorDesc::Dense(x.type, rows),
                                          TensorDesc::Dense(problem.output().type, rows), 1, text),
                             op.epsilon};
  text.Type("Scale", problem.input(inputs > 1 ? 1 : 0).type);
  text.Type("Bias", problem.input(inputs - 1).type);
  text.Number("kCenter", op.center);
  text.Number("kInputs", inputs);
  return Generate(problem, text, "normalize", TeamGrid(params.line), params);
}

Prepared PrepareScan(Problem& problem) {
  const auto& op = problem.op<ScanOp>();
  const TensorDesc& x = problem.input(0);
  const auto axis = static_cast<int>((problem.inputs()[1].host_values[0] + x.rank()) % x.rank());
  Text text;
  const RowParams params = DescribeRows(problem, x, problem.output(), axis, text);
  // A running sum passes through many more roundings than a tree of sums does.
  text.Fold(op.product ? ReduceKind::kProduct : ReduceKind::kSum,
            IsFloat(x.type) ? DType::kFloat64 : x.type);
  text.Number("kExclusive", op.exclusive);
  return Generate(problem, text, "scan", TeamGrid(params), params);
}

Prepared PrepareTopK(Problem& problem) {
  constexpr int64_t kMostByRepeating = 8;
  // Ordering the selected elements takes time in the square of their number.
  constexpr int64_t kMostBySelecting = 8192;
  const auto& op = problem.op<TopKOp>();
  Text text;
  const TopKParams params = {
      DescribeRows(problem, problem.input(0), problem.output(), op.axis, text),
      problem.output().shape[op.axis]};
  text.Number("kSmallest", op.smallest);
  if (params.k <= kMostByRepeating || params.line.length <= 64) {
    return Generate(problem, text, "top_few", TeamGrid(params.line), params);
  }
  if (params.k > kMostBySelecting || params.line.length > INT32_MAX) {
    return Decline("so long a sort");
  }
  Prepared prepared = Generate(problem, text, "top_many", {params.line.rows.count}, params);
  prepared.workspace_bytes = params.line.rows.count * params.k * 2 * sizeof(int64_t);
  return prepared;
}

}  // namespace tiercel::cuda::generated
