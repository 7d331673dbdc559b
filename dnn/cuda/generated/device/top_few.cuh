// Needs what ranking.cuh does. Reads the row once for each result.

#include "dnn/cuda/generated/device/ranking.cuh"
#include "dnn/cuda/generated/device/team.cuh"

TIERCEL_KERNEL(top_few, TopKParams) {
  ReleaseLaterKernels();
  const Team team(p.line.teams);
  const Row row(at, p.line, team.row);
  AwaitEarlierKernels();

  Ranked previous = {~uint64_t{0}, -1};
  for (Index place = 0; place < p.k; ++place) {
    Ranked best = {0, row.length};
    for (Index i = team.lane; i < row.length; i += team.lanes) {
      const Ranked element = {KeyOf(row.Load(i)), i};
      if (previous.Beats(element) && element.Beats(best)) best = element;
    }
    previous.key = team.Fold(best.key, [](uint64_t a, uint64_t b) { return scalar::Max(a, b); });
    previous.position = team.Fold(best.key == previous.key ? best.position : int64_t{row.length},
                                  [](int64_t a, int64_t b) { return scalar::Min(a, b); });
    if (team.lane == 0 && row.length > 0) StoreRanked(at, row, place, previous.position);
  }
}
