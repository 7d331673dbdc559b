#include "dnn/cuda/jit/rows.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "dnn/cuda/jit/launch.h"
#include "dnn/cuda/runtime/device.h"
#include "dnn/gpu/walk.h"

namespace tiercel::cuda {

int64_t ThreadsThatFill(const Problem& problem) {
  return int64_t{1024} * problem.device<CudaDevice>().limits().multiprocessors;
}

ThreadGroups ChooseThreadGroups(const Problem& problem, int64_t rows, int64_t length, int64_t step,
                                int64_t row_step, size_t item_bytes) {
  // Fewer items than this are not worth a thread.
  constexpr int64_t kLeastShare = 4;
  // So many neighbouring threads load one whole 32-byte sector.
  const int64_t neighbours = std::max<int64_t>(32 / static_cast<int64_t>(item_bytes), 1);
  const bool interleaved =
      2 * rows >= neighbours && rows > 1 && std::abs(row_step) < std::abs(step);
  const int64_t wanted =
      std::max<int64_t>(ThreadsThatFill(problem) / rows, interleaved ? 1 : neighbours);
  const int64_t most = interleaved ? kBlockThreads / neighbours : kBlockThreads;
  const int64_t lanes = std::clamp<int64_t>(std::min(wanted, length / kLeastShare), 1, most);
  return {static_cast<int>(std::bit_floor(static_cast<uint64_t>(lanes))), interleaved};
}

RowParams DescribeRows(const Problem& problem, const TensorDesc& x, const TensorDesc& y, int axis,
                       KernelBuilder& builder) {
  const unsigned others = ~(1u << axis);
  RowParams params = {{},
                      x.shape[axis],
                      {x.strides[axis], y.strides[axis]},
                      gpu::ShortestWalk(gpu::Select(x, others), gpu::Select(y, others))};
  params.thread_groups =
      ChooseThreadGroups(problem, params.rows.count, params.length, params.steps[0],
                         params.rows.axes[0].strides[0], SizeOf(x.type));
  builder.IndexType(gpu::Reach(x));
  builder.Type("X", x.type);
  builder.Type("Y", y.type);
  return params;
}

Dim3 RowGrid(const RowParams& params) {
  return GridFor(params.rows.count * params.thread_groups.lanes);
}

}  // namespace tiercel::cuda
