#include <optional>

#include "dnn/cuda/jit/launch.h"
#include "dnn/cuda/pool/max_int8.cuh"
#include "dnn/cuda/pool/sliding_window.h"

namespace tiercel::cuda::pool {

// Takes floats in one or two spatial dimensions.
Prepared PreparePool(Problem& problem) {
  if (!AreServed(problem)) return Decline("an unsupported type");
  const auto& op = problem.op<PoolOp>();
  const TensorDesc& x = problem.input(0);
  SlidingWindow sliding;
  if (const char* reason =
          sliding.Plan(problem, ResolveWindow(op, x.shape, problem.output().shape), x.type)) {
    return Decline(reason);
  }
  const char* average = op.count_padding ? "AveragePool<true>" : "AveragePool<false>";
  sliding.builder.Add("#define TIERCEL_OPERATION %s\n",
                      op.kind == PoolKind::kMax ? "MaxPool" : average);
  return sliding.Finish(problem, "pool/planes.cuh", FirstInputs(1));
}

// Takes the maximum of 8-bit integers, in pixels of a multiple of 16 bytes.
Prepared PrepareInt8MaxPool(Problem& problem) {
  constexpr int kUnitBytes = 16;
  const auto& op = problem.op<PoolOp>();
  const DType type = problem.input(0).type;
  if (!IsByte(type) || op.kind != PoolKind::kMax)
    return Decline("not a max pool of 8-bit integers");
  const Dims x = problem.RequireInput(0).shape;
  const TensorDesc& y = problem.RequireOutput(0, type);
  if (x.back() % kUnitBytes != 0) return Decline("pixels that are not a multiple of 16 bytes");
  const std::optional<Planes> planes = PlanesOf(ResolveWindow(op, x, y.shape), x.back());
  if (!planes) return Decline("more than two spatial dimensions, or a window too large to index");
  const int64_t threads = y.elements() / kUnitBytes;
  const LaunchConfig config = {
      .grid = GridFor(threads), .block = {kBlockThreads}, .max_index = threads};
  if (const char* reason = WhyLaunchUnsupported(config, problem.device<CudaDevice>().limits()))
    return Decline(reason);
  KernelBuilder builder;
  builder.Type("X", type);
  builder.Constant("kTapsY", planes->taps_y.count);
  builder.Constant("kTapsX", planes->taps_x.count);
  return Generate(problem, builder, "pool/max_int8.cuh", "max_pool", config.grid,
                  MaxPoolParams{*planes, static_cast<int>(threads)});
}

// The last resort, for any type and shape.
Prepared PreparePlainPool(Problem& problem) {
  const auto& op = problem.op<PoolOp>();
  const TensorDesc& x = problem.RequireInput(0);
  DenseWindowParams params =
      DescribeWindow(ResolveWindow(op, x.shape, problem.output().shape), problem);
  params.count_padding = op.count_padding;
  KernelBuilder builder;
  builder.Type("X", x.type);
  builder.Type("Y", problem.output().type);
  builder.Constant("kAverage", op.kind == PoolKind::kAverage);
  return Generate(problem, builder, "pool/plain.cuh", "pool", GridFor(params.count), params);
}

}  // namespace tiercel::cuda::pool
