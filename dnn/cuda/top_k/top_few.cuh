#include "dnn/cuda/device/thread_group.cuh"
#include "dnn/cuda/top_k/ranking.cuh"

// Needs what ranking.cuh does. Reads the row once for each result.

namespace tiercel::cuda::top_k {

TIERCEL_KERNEL(top_few, TopKParams) {
  ReleaseLaterKernels();
  const ThreadGroup thread_group(p.row.thread_groups);
  const AxisRow row(at, p.row, thread_group.row);
  AwaitEarlierKernels();

  Ranked previous = {~uint64_t{0}, -1};
  for (Index place = 0; place < p.k; ++place) {
    Ranked best = {0, row.length};
    for (Index i = thread_group.lane; i < row.length; i += thread_group.lanes) {
      const Ranked element = {KeyOf(row.Load(i)), i};
      if (previous.Beats(element) && element.Beats(best)) best = element;
    }
    previous.key =
        thread_group.Fold(best.key, [](uint64_t a, uint64_t b) { return scalar::Max(a, b); });
    previous.position =
        thread_group.Fold(best.key == previous.key ? best.position : int64_t{row.length},
                          [](int64_t a, int64_t b) { return scalar::Min(a, b); });
    if (thread_group.lane == 0 && row.length > 0) StoreRanked(at, row, place, previous.position);
  }
}

}  // namespace tiercel::cuda::top_k
