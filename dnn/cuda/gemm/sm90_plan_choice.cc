#include "dnn/cuda/gemm/sm90_plan_choice.h"

#include <xxhash.h>

#include <algorithm>

#include "dnn/cuda/gemm/sm90_cost_model.h"
#include "dnn/cuda/gemm/sm90_launch.h"

namespace tiercel::cuda::gemm {
namespace {

struct ScheduleRanking {
  GemmShape shape;
  Candidates candidates;
  uint64_t key = 0;  // For Tuning.
};

ScheduleRanking Rank(const GemmShape& shape, const Machine& machine) {
  ScheduleRanking ranking = {shape, RankSchedules(shape, machine)};
  const auto mix = [&](const auto& bytes) {
    ranking.key = XXH3_64bits_withSeed(&bytes, sizeof(bytes), ranking.key);
  };
  mix(shape.z);
  mix(shape.y);
  mix(shape.x);
  mix(std::array<int, 8>{shape.images, shape.groups, shape.channels, shape.columns,
                         shape.has_residual, static_cast<int>(shape.activation),
                         shape.plain_residual, static_cast<int>(shape.type)});
  for (const auto& [tile, cluster_mode, cluster, patch, resident] : ranking.candidates) {
    mix(tile);
    mix(std::array<int, 4>{static_cast<int>(cluster_mode), cluster, static_cast<int>(patch),
                           resident});
  }
  return ranking;
}

// GEMMs whose rows fill the same tiles have the same plans, so they share a ranking, and what
// tuning has learned.
GemmShape WithWholeTiles(GemmShape shape) {
  if (!shape.has_depth() && shape.y == ConvAxis() && shape.x == ConvAxis())
    shape.images = RoundUp(shape.images, kBlockRows);
  return shape;
}

// Ranking takes tens of microseconds. A model repeats a few shapes in its layers, and a server
// meets some hundreds again and again.
class RecentRankings final : public Extension {
 public:
  static Result<Owned<RecentRankings>> Create(CudaDevice& device) {
    return MakeOwned<RecentRankings>(device.host());
  }

  ScheduleRanking Get(const GemmShape& shape, const Machine& machine) {
    const int sizes[] = {shape.images, shape.channels, shape.columns, shape.y.input, shape.x.input};
    Set& set = sets_[XXH3_64bits(sizes, sizeof(sizes)) % std::size(sets_)];
    const MutexLock lock(mutex_);
    const ScheduleRanking* found = std::ranges::find(set.rankings, shape, &ScheduleRanking::shape);
    if (found != std::end(set.rankings)) return *found;
    return set.rankings[set.next++ % std::size(set.rankings)] = Rank(shape, machine);
  }

 private:
  struct Set {
    ScheduleRanking rankings[8];
    size_t next = 0;
  };

  Mutex mutex_;
  Set sets_[128];
};

}  // namespace

std::optional<GemmPlan> ChoosePlan(CudaDevice& device, const GemmShape& shape) {
  const Machine machine = MachineOf(device.limits());
  const Result<RecentRankings*> recent = device.Get<RecentRankings>();
  const GemmShape whole = WithWholeTiles(shape);
  const ScheduleRanking ranking =
      recent.ok() ? (*recent)->Get(whole, machine) : Rank(whole, machine);
  if (ranking.candidates.empty()) return std::nullopt;
  const int chosen = device.tuning().Choose(ranking.key, ranking.candidates.size());
  return MakePlan(shape, machine, ranking.candidates[chosen]);
}

}  // namespace tiercel::cuda::gemm
