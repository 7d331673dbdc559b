#include <algorithm>

#include "dnn/cuda/generated/algorithms.h"
#include "dnn/cuda/generated/launch.h"
#include "dnn/cuda/generated/teams.h"
#include "dnn/cuda/generated/walk.h"

namespace tiercel::cuda::generated {
namespace {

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

// Groups `along` into packs, if they stay aligned at every position of `across`.
bool TryPacking(TensorDesc& along, const TensorDesc& across, size_t alignment, int width) {
  const auto keeps_packs = [&](int64_t stride) { return stride % width == 0; };
  if (!HasPacks(along, alignment, width) ||
      (across.elements() > 1 && !std::ranges::all_of(across.strides, keeps_packs))) {
    return false;
  }
  GroupIntoPacks({&along, 1}, width);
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
  TensorDesc rows = Select(x, ~reduced);
  TensorDesc members = Select(x, reduced);
  CoalesceDims({&rows, 1});
  CoalesceDims({&members, 1});
  const int width = std::min(PackWidth(x.type, x.type), 8);
  const size_t alignment = problem.inputs()[0].alignment;
  const int row_width = TryPacking(rows, members, alignment, width) ? width : 1;
  const bool packs_members = row_width == 1 && TryPacking(members, rows, alignment, width);

  ReduceParams params = {};
  params.rows = MakeWalk<1>({&rows, 1});
  params.members = MakeWalk<1>({&members, 1});
  params.teams =
      ChooseTeams(problem, params.rows.count, params.members.count, members.strides.back(),
                  rows.strides.back(), row_width * SizeOf(x.type));
  const int64_t threads = params.rows.count * params.teams.lanes;
  // A second launch costs about as much as two more rounds of loads.
  const int64_t rounds = params.members.count / params.teams.lanes / kLoadsInFlight;
  const int64_t parts = rounds > 3 ? std::min(ThreadsThatFill(problem) / threads, rounds) : 1;
  params.parts = static_cast<int>(std::clamp<int64_t>(parts, 1, 1024));

  Text text;
  text.IndexType(Reach(x));
  text.Type("X", x.type);
  text.Type("Y", problem.output().type);
  text.Number("kRowWidth", row_width);
  text.Number("kMemberWidth", packs_members ? width : 1);
  text.Number("kMean", kind == ReduceKind::kMean);
  text.Fold(kind, x.type);
  if (params.parts == 1) return Generate(problem, text, "reduce", GridFor(threads), params);
  TIERCEL_ASSIGN(const Launch launch,
                 Launch::Make(problem.device<CudaDevice>(), text, "reduce", GridFor(threads)));
  if (launch.declined != nullptr) return Decline(launch.declined);
  Prepared prepared = problem.NewKernel<TwoStageReduce>(launch, params);
  prepared.workspace_bytes = problem.output().elements() * params.parts * sizeof(int64_t);
  return prepared;
}

}  // namespace tiercel::cuda::generated
