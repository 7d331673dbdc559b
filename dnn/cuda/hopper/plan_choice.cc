#include "dnn/cuda/hopper/plan_choice.h"

#include <xxhash.h>

#include <algorithm>

#include "dnn/cuda/hopper/cost_model.h"
#include "dnn/cuda/hopper/launch.h"

namespace tiercel::cuda::hopper {
namespace {

struct Ranking {
  Shape shape;
  Candidates candidates;
  uint64_t key = 0;  // For Tuning.
};

Ranking Rank(const Shape& shape, const Machine& machine) {
  Ranking ranking = {shape, RankSchedules(shape, machine)};
  const auto mix = [&](const auto& bytes) {
    ranking.key = XXH3_64bits_withSeed(&bytes, sizeof(bytes), ranking.key);
  };
  mix(shape.y);
  mix(shape.x);
  mix(std::array<int, 7>{shape.images, shape.channels, shape.columns, shape.has_residual,
                         static_cast<int>(shape.curve), shape.plain_residual,
                         static_cast<int>(shape.type)});
  for (const auto& [tile, teamwork, cluster, patch, resident] : ranking.candidates) {
    mix(tile);
    mix(std::array<int, 4>{static_cast<int>(teamwork), cluster, patch, resident});
  }
  return ranking;
}

// Ranking takes tens of microseconds, and a model repeats a few shapes many times.
class RecentRankings final : public Extension {
 public:
  static Result<Owned<RecentRankings>> Create(CudaDevice& device) {
    return MakeOwned<RecentRankings>(device.host());
  }

  Ranking Get(const Shape& shape, const Machine& machine) {
    const MutexLock lock(mutex_);
    const Ranking* found = std::ranges::find(rankings_, shape, &Ranking::shape);
    if (found != std::end(rankings_)) return *found;
    return rankings_[next_++ % std::size(rankings_)] = Rank(shape, machine);
  }

 private:
  Mutex mutex_;
  Ranking rankings_[32];
  size_t next_ = 0;
};

}  // namespace

std::optional<Plan> ChoosePlan(CudaDevice& device, const Shape& shape) {
  const Machine machine = MachineOf(device.limits());
  const Result<RecentRankings*> recent = device.Get<RecentRankings>();
  const Ranking ranking = recent.ok() ? (*recent)->Get(shape, machine) : Rank(shape, machine);
  if (ranking.candidates.empty()) return std::nullopt;
  const int chosen = device.tuning().Choose(ranking.key, ranking.candidates.size());
  return MakePlan(shape, machine, ranking.candidates[chosen]);
}

}  // namespace tiercel::cuda::hopper
