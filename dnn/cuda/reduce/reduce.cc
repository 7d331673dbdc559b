#include "dnn/cuda/reduce/reduce.cuh"

#include <algorithm>

#include "dnn/cuda/jit/launch.h"
#include "dnn/cuda/jit/rows.h"
#include "dnn/gpu/walk.h"

namespace tiercel::cuda::reduce {
namespace {

struct TwoStageReduce final : BoundKernel<ReduceParams> {
  using BoundKernel::BoundKernel;

  Status Run(const RunArgs& args) override {
    params().stage = ReduceStage::kIntoParts;
    grid().y = params().parts;
    TIERCEL_TRY(BoundKernel::Run(args));
    params().stage = ReduceStage::kFromParts;
    grid().y = 1;
    return BoundKernel::Run(args);
  }
};

// Groups `along` into packs, if they stay aligned at every position of `across`.
bool TryPacking(TensorDesc& along, const TensorDesc& across, size_t alignment, int width) {
  const auto keeps_packs = [&](int64_t stride) { return stride % width == 0; };
  if (!gpu::HasPacks(along, alignment, width) ||
      (across.elements() > 1 && !std::ranges::all_of(across.strides, keeps_packs))) {
    return false;
  }
  gpu::GroupIntoPacks({&along, 1}, width);
  return true;
}

}  // namespace

Prepared PrepareReduce(Problem& problem) {
  const ReduceKind kind = problem.op<ReduceOp>().kind;
  const TensorDesc& x = problem.input(0);
  unsigned reduced = 0;
  for (const int64_t axis : problem.inputs()[1].host_values) {
    reduced |= 1u << (axis < 0 ? axis + x.rank() : axis);
  }
  TensorDesc rows = gpu::Select(x, ~reduced);
  TensorDesc members = gpu::Select(x, reduced);
  CoalesceDims({&rows, 1});
  CoalesceDims({&members, 1});
  const int width = std::min(gpu::PackWidth(x.type, x.type), 8);
  const size_t alignment = problem.inputs()[0].alignment;
  const int row_width = TryPacking(rows, members, alignment, width) ? width : 1;
  const bool packs_members = row_width == 1 && TryPacking(members, rows, alignment, width);

  ReduceParams params = {};
  params.rows = gpu::MakeWalk<1>({&rows, 1});
  params.members = gpu::MakeWalk<1>({&members, 1});
  params.thread_groups =
      ChooseThreadGroups(problem, params.rows.count, params.members.count, members.strides.back(),
                         rows.strides.back(), row_width * SizeOf(x.type));
  const int64_t threads = params.rows.count * params.thread_groups.lanes;
  // A second launch costs about as much as two more rounds of loads.
  const int64_t rounds = params.members.count / params.thread_groups.lanes / kLoadsInFlight;
  const int64_t parts = rounds > 3 ? std::min(ThreadsThatFill(problem) / threads, rounds) : 1;
  params.parts = static_cast<int>(std::clamp<int64_t>(parts, 1, 1024));

  KernelBuilder builder;
  builder.IndexType(gpu::Reach(x));
  builder.Type("X", x.type);
  builder.Type("Y", problem.output().type);
  builder.Constant("kRowWidth", row_width);
  builder.Constant("kMemberWidth", packs_members ? width : 1);
  builder.Constant("kMean", kind == ReduceKind::kMean);
  builder.Fold(kind, x.type);
  if (params.parts == 1)
    return Generate(problem, builder, "reduce/reduce.cuh", "reduce", GridFor(threads), params);
  Prepared prepared = Generate<ReduceParams, TwoStageReduce>(problem, builder, "reduce/reduce.cuh",
                                                             "reduce", GridFor(threads), params);
  prepared.workspace_bytes = problem.output().elements() * params.parts * sizeof(int64_t);
  return prepared;
}

}  // namespace tiercel::cuda::reduce
