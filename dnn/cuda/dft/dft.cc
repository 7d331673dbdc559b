#include "dnn/cuda/dft/dft.cuh"

#include "dnn/cuda/jit/launch.h"

namespace tiercel::cuda::dft {
namespace {

// The work grows with the square of the length, and the host's does not.
constexpr int64_t kLongestSignal = 1 << 12;

}  // namespace

Prepared PrepareDft(Problem& problem) {
  const TensorDesc& x = problem.RequireInput(0);
  const DftParams params = {x.elements() / 2, x.shape[x.rank() - 2], problem.op<DftOp>().inverse};
  if (params.length > kLongestSignal) return Decline("a signal longer than 4,096");
  KernelBuilder builder;
  builder.Type("X", x.type);
  builder.Type("Y", problem.output().type);
  return Generate(problem, builder, "dft/dft.cuh", "dft", GridFor(params.count), params);
}

}  // namespace tiercel::cuda::dft
