#include "dnn/cuda/indexing/pad.cuh"

#include <algorithm>

#include "dnn/cuda/jit/launch.h"
#include "dnn/gpu/walk.h"

namespace tiercel::cuda::indexing {

Prepared PreparePad(Problem& problem) {
  const TensorDesc& x = problem.input(0);
  const TensorDesc& y = problem.output();
  const std::span<const int64_t> pads = problem.inputs()[2].host_values;
  const int rank = x.rank();
  int width = gpu::PackWidth(x.type, y.type);
  if (!gpu::HasPacks(x, problem.inputs()[0].alignment, width) ||
      !gpu::HasPacks(y, problem.outputs()[0].alignment, width) || pads[rank - 1] != 0 ||
      pads.back() != 0) {
    width = 1;
  }
  PadParams params = {y.elements() / width, 0, rank, {}};
  for (int axis = 0; axis < rank; ++axis) {
    const int unit = axis == rank - 1 ? width : 1;
    const int64_t cropped = std::max<int64_t>(-pads[axis], 0);
    const int64_t kept = x.shape[axis] - cropped + std::min<int64_t>(pads[rank + axis], 0);
    params.first += cropped * x.strides[axis];
    params.axes[rank - 1 - axis] = {gpu::MakeExtent(y.shape[axis] / unit), pads[axis] + cropped,
                                    kept / unit, x.strides[axis] * unit};
  }

  KernelBuilder builder;
  builder.IndexType(std::max(gpu::Reach(x), gpu::Reach(y)));
  const DType filler = problem.input(1).type;
  const bool one_type = x.type == y.type && filler == y.type;
  builder.Type("X", one_type ? Bits(x.type) : x.type);
  builder.Type("Y", one_type ? Bits(y.type) : y.type);
  builder.Type("Filler", one_type ? Bits(filler) : filler);
  builder.Constant("kWidth", width);
  builder.Constant("kFill", static_cast<int>(problem.op<PadOp>().fill));
  return Generate(problem, builder, "indexing/pad.cuh", "pad", GridFor(params.count), params);
}

}  // namespace tiercel::cuda::indexing
