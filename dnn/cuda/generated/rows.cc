#include <algorithm>
#include <bit>
#include <cstdlib>

#include "dnn/cuda/generated/algorithms.h"
#include "dnn/cuda/generated/launch.h"
#include "dnn/cuda/generated/walk.h"

namespace tiercel::cuda::generated {
namespace {

// Fewer elements than this are not worth a thread.
constexpr int64_t kLeastShare = 4;

int64_t ThreadsThatFill(const Problem& problem) {
  return int64_t{1024} * problem.device<CudaDevice>().limits().multiprocessors;
}

// `step` and `row_step` are the distances between neighbouring elements and rows.
Teams ChooseTeams(const Problem& problem, int64_t rows, int64_t length, int64_t step,
                  int64_t row_step) {
  const bool interleaved = rows >= 8 && std::abs(row_step) < std::abs(step);
  // Either way a warp's loads cover whole sectors.
  const int64_t wanted = std::max<int64_t>(ThreadsThatFill(problem) / rows, interleaved ? 1 : 32);
  const int64_t most = interleaved ? kBlockThreads / 16 : kBlockThreads;
  const int64_t lanes = std::clamp<int64_t>(std::min(wanted, length / kLeastShare), 1, most);
  return {static_cast<int>(std::bit_floor(static_cast<uint64_t>(lanes))), interleaved};
}

// Also defines Index, X and Y.
RowParams DescribeRows(const Problem& problem, int axis, Text& text) {
  const TensorDesc& x = problem.input(0);
  const TensorDesc& y = problem.output();
  const unsigned others = ~(1u << axis);
  RowParams params = {{},
                      x.shape[axis],
                      {x.strides[axis], y.strides[axis]},
                      ShortestWalk(Select(x, others), Select(y, others))};
  params.teams = ChooseTeams(problem, params.rows.count, params.length, params.steps[0],
                             params.rows.axes[0].strides[0]);
  text.IndexType(Reach(x));
  text.Type("X", x.type);
  text.Type("Y", y.type);
  return params;
}

Dim3 TeamGrid(const RowParams& params) { return GridFor(params.rows.count * params.teams.lanes); }

class TwoStageReduce final : public Kernel {
 public:
  TwoStageReduce(const Launch& launch, const ReduceParams& params)
      : launch_(launch), params_(params) {}

  Status Run(const RunArgs& args) override {
    params_.stage = ReduceStage::kIntoParts;
    launch_.config.grid.y = params_.parts;
    TIERCEL_TRY(launch_.Run(args, params_));
    params_.stage = ReduceStage::kFromParts;
    launch_.config.grid.y = 1;
    return launch_.Run(args, params_);
  }

 private:
  Launch launch_;
  ReduceParams params_;
};

// Defines how `kind` folds elements of that type.
void WriteFold(ReduceKind kind, DType type, Text& text) {
  const DType integer = IsSignedInteger(type) ? DType::kInt64 : DType::kUint64;
  text.Type("Total", IsFloat(type) ? AccumulatorType(type) : integer);
  constexpr const char* kFolds[][2] = {{"Add", "0"},
                                       {"Add", "0"},
                                       {"Max", "scalar::Lowest<Wide<X>>()"},
                                       {"Min", "scalar::Highest<Wide<X>>()"},
                                       {"Mul", "1"}};
  const auto& [instruction, identity] = kFolds[static_cast<int>(kind)];
  text.Add("Total Identity() { return %s; }\n", identity);
  text.Add("Total Combine(Total a, Total b) { return scalar::%s(a, b); }\n", instruction);
}

}  // namespace

Prepared PrepareReduce(Problem& problem) {
  const ReduceKind kind = problem.op<ReduceOp>().kind;
  const TensorDesc& x = problem.input(0);
  unsigned reduced = 0;
  for (const int64_t axis : problem.inputs()[1].host_values) {
    reduced |= 1u << (axis < 0 ? axis + x.rank() : axis);
  }
  ReduceParams params = {};
  params.rows = ShortestWalk(Select(x, ~reduced));
  params.members = ShortestWalk(Select(x, reduced));
  const int64_t length = params.members.count;
  params.teams = ChooseTeams(problem, params.rows.count, length, params.members.axes[0].strides[0],
                             params.rows.axes[0].strides[0]);
  const int64_t threads = params.rows.count * params.teams.lanes;
  // A second launch costs about as much as 32 more elements for each thread.
  const int64_t parts =
      std::min(ThreadsThatFill(problem) / threads, length / params.teams.lanes / 32);
  params.parts = static_cast<int>(std::clamp<int64_t>(parts, 1, 1024));

  Text text;
  text.IndexType(Reach(x));
  text.Type("X", x.type);
  text.Type("Y", problem.output().type);
  text.Number("kMean", kind == ReduceKind::kMean);
  WriteFold(kind, x.type, text);
  if (params.parts == 1) return Generate(problem, text, "reduce", GridFor(threads), params);
  TIERCEL_ASSIGN(const Launch launch,
                 Launch::Make(problem.device<CudaDevice>(), text, "reduce", GridFor(threads)));
  if (launch.declined != nullptr) return Decline(launch.declined);
  Prepared prepared = problem.NewKernel<TwoStageReduce>(launch, params);
  prepared.workspace_bytes = params.rows.count * params.parts * sizeof(int64_t);
  return prepared;
}

Prepared PrepareSoftmax(Problem& problem) {
  const auto& op = problem.op<SoftmaxOp>();
  Text text;
  const RowParams params = DescribeRows(problem, op.axis, text);
  text.Number("kLog", op.log);
  return Generate(problem, text, "softmax", TeamGrid(params), params);
}

Prepared PrepareScan(Problem& problem) {
  const auto& op = problem.op<ScanOp>();
  const TensorDesc& x = problem.input(0);
  const auto axis = static_cast<int>((problem.inputs()[1].host_values[0] + x.rank()) % x.rank());
  Text text;
  const RowParams params = DescribeRows(problem, axis, text);
  // A running sum passes through many more roundings than a tree of sums does.
  WriteFold(op.product ? ReduceKind::kProduct : ReduceKind::kSum,
            IsFloat(x.type) ? DType::kFloat64 : x.type, text);
  text.Number("kExclusive", op.exclusive);
  return Generate(problem, text, "scan", TeamGrid(params), params);
}

Prepared PrepareTopK(Problem& problem) {
  constexpr int64_t kMostByRepeating = 8;
  // Ordering the selected elements takes time in the square of their number.
  constexpr int64_t kMostBySelecting = 8192;
  const auto& op = problem.op<TopKOp>();
  Text text;
  const TopKParams params = {DescribeRows(problem, op.axis, text), problem.output().shape[op.axis]};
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
