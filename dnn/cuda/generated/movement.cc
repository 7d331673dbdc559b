#include <algorithm>

#include "dnn/cuda/generated/algorithms.h"
#include "dnn/cuda/generated/launch.h"
#include "dnn/cuda/generated/walk.h"

namespace tiercel::cuda::generated {

Prepared PreparePad(Problem& problem) {
  const TensorDesc& x = problem.input(0);
  const TensorDesc& y = problem.output();
  const std::span<const int64_t> pads = problem.inputs()[2].host_values;
  const int rank = x.rank();
  int width = PackWidth(x.type, y.type);
  if (!HasPacks(x, problem.inputs()[0].alignment, width) ||
      !HasPacks(y, problem.outputs()[0].alignment, width) || pads[rank - 1] != 0 ||
      pads.back() != 0) {
    width = 1;
  }
  PadParams params = {y.elements() / width, 0, rank, {}};
  for (int axis = 0; axis < rank; ++axis) {
    const int unit = axis == rank - 1 ? width : 1;
    const int64_t cropped = std::max<int64_t>(-pads[axis], 0);
    const int64_t kept = x.shape[axis] - cropped + std::min<int64_t>(pads[rank + axis], 0);
    params.first += cropped * x.strides[axis];
    params.axes[rank - 1 - axis] = {MakeExtent(y.shape[axis] / unit), pads[axis] + cropped,
                                    kept / unit, x.strides[axis] * unit};
  }

  Text text;
  text.IndexType(std::max(Reach(x), Reach(y)));
  const DType filler = problem.input(1).type;
  const bool one_type = x.type == y.type && filler == y.type;
  text.Type("X", one_type ? Bits(x.type) : x.type);
  text.Type("Y", one_type ? Bits(y.type) : y.type);
  text.Type("Filler", one_type ? Bits(filler) : filler);
  text.Number("kWidth", width);
  text.Number("kFill", static_cast<int>(problem.op<PadOp>().fill));
  return Generate(problem, text, "pad", GridFor(params.count), params);
}

Prepared PrepareIota(Problem& problem) {
  const CountParams params = {problem.output().elements()};
  Text text;
  return Generate(problem, text, "iota", GridFor(params.count), params);
}

Prepared PrepareNonZero(Problem& problem) {
  const TensorDesc& x = problem.RequireInput(0);
  NonZeroParams params = {x.elements(), x.rank(), {}};
  std::ranges::copy(x.shape, params.sizes);
  Text text;
  text.Type("X", x.type);
  return Generate(problem, text, "non_zero", {}, params);
}

}  // namespace tiercel::cuda::generated
