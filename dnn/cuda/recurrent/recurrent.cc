// Recurrent, as one launch for each time step of all directions. Under dependent launch a step
// fetches its weights while the last one runs, and the boundary costs less than a barrier across
// the grid would.

#include <algorithm>

#include "dnn/cuda/jit/launch.h"
#include "dnn/cuda/recurrent/params.h"

namespace tiercel::cuda::recurrent {
namespace {

using enum RecurrentOp::Input;

class Steps final : public BoundKernel<RecurrentParams> {
 public:
  using BoundKernel::BoundKernel;

  Status Run(const RunArgs& args) override {
    for (params().step = -1; params().step < params().steps; ++params().step)
      TIERCEL_TRY(BoundKernel::Run(args));
    return {};
  }
};

Prepared Prepare(Problem& problem, const char* file, int tile_rows) {
  auto& device = problem.device<CudaDevice>();
  const auto& op = problem.op<RecurrentOp>();
  const Dims& y = problem.output().shape;
  const DType factor = problem.ComputeType(kWeights);
  const DType last = problem.output(1).type;
  if (!IsServed(factor, device) || !IsServed(problem.output().type, device))
    return Decline("an unsupported type");
  if (std::ranges::max(y) > kMaxSize) return Decline("a size above 2^28");
  const LaunchConfig config = {.grid = {CeilDiv(y[3], kUnits), CeilDiv(y[1], tile_rows), y[2]},
                               .block = {kBlockThreads}};
  if (const char* reason = WhyLaunchUnsupported(config, device.limits())) return Decline(reason);

  KernelBuilder builder;
  builder.Constant("kConstantWeights", problem.IsConstant(kWeights));
  builder.Type("X", problem.RequireInput(kX).type);
  builder.Type("Factor", problem.RequireInput(kWeights, factor).type);
  builder.Type("Bias", problem.RequireInput(kBias).type);
  builder.Type("Initial", problem.RequireInput(kInitial).type);
  if (problem.input_count() > kLengths) problem.RequireInput(kLengths);
  builder.Type("Y", problem.RequireOutput(0, problem.output().type).type);
  builder.Type("Last", problem.RequireOutput(1, last).type);
  builder.Constant("kGates", op.gates());
  builder.Constant("kRows", tile_rows);
  builder.Constant("kRectifies", op.cell == RecurrentCell::kRelu);
  TIERCEL_ASSIGN(const Function* function, builder.Compile(device, file, "recurrent_step"));
  const RecurrentParams params = {0, static_cast<int>(y[0]), static_cast<int>(y[1]),
                                  static_cast<int>(y[3]), op.reverse};
  Prepared prepared =
      problem.NewKernel<Steps>(function, config, FirstInputs(problem.input_count()), params);
  prepared.workspace_bytes =
      y[1] * y[2] * y[3] * (op.states() * sizeof(float) + 2 * SizeOf(factor));
  return prepared;
}

}  // namespace

Prepared PrepareMma(Problem& problem) {
  const Dims& y = problem.output().shape;
  if (SizeOf(problem.ComputeType(kWeights)) != 2) return Decline("float32");
  if (y[3] % kUnits != 0) return Decline("units that are not a multiple of 8");
  // Shorter tiles read the weights more often, which pays only on idle multiprocessors.
  const int64_t blocks = y[3] / kUnits * CeilDiv(y[1], 16) * y[2];
  const bool fits = y[1] <= 16 || blocks <= problem.device<CudaDevice>().limits().multiprocessors;
  return Prepare(problem, "recurrent/mma.cuh", fits ? 16 : 32);
}

Prepared PrepareSimt(Problem& problem) {
  return Prepare(problem, "recurrent/simt.cuh", problem.output().shape[1] <= 2 ? 1 : 8);
}

}  // namespace tiercel::cuda::recurrent
