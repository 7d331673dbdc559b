#include "dnn/cuda/kernels/few_rows.h"

#include <algorithm>

#include "dnn/cuda/hopper/packing.h"
#include "dnn/cuda/kernels/program.h"

namespace tiercel::cuda::kernels {

Prepared PrepareFewRows(Problem& problem) {
  const DType type = problem.ComputeType(0);
  if (!AreServed(problem) || !IsHalfWidth(type)) return Decline("this type");
  const int64_t depth = problem.input(0).shape.back();
  const int64_t columns = problem.output().shape.back();
  const int64_t rows = problem.output().elements() / columns;
  if (rows > kFewRows) return Decline("more than 8 rows");
  if (!problem.IsConstant(1)) return Decline("weights that are not constant");
  if (depth == 0 || depth % 8 != 0) return Decline("a depth that is not a multiple of 8");
  if (problem.input(1).elements() != depth * columns) return Decline("batched weights");
  std::optional<StandardEpilogue> epilogue = MatchStandardEpilogue(problem);
  if (!epilogue) return Decline("an epilogue of another form");
  if (epilogue->bias >= 0 && !problem.IsConstant(epilogue->bias)) {
    // It is read before the wait. A lone row's residual looks like a bias, though.
    if (epilogue->residual >= 0) return Decline("a bias that is not constant");
    epilogue->residual = std::exchange(epilogue->bias, -1);
  }
  if (epilogue->bias >= 0) problem.RequireInput(epilogue->bias, DType::kFloat32);
  DType residual_type = type;
  int64_t residual_stride = 0;
  if (epilogue->residual >= 0) {
    const TensorDesc& residual = problem.RequireInput(epilogue->residual);
    residual_type = residual.type;
    residual_stride = residual.elements() == columns ? 0 : columns;
    if (residual_stride != 0 && residual.elements() != rows * columns) {
      return Decline("a residual broadcast along some of the rows");
    }
  }

  const int64_t blocks = CeilDiv(depth, 64);
  // One thread finishes each element, so there are at least four warps.
  const int64_t warps =
      std::clamp<int64_t>(CeilDiv(blocks, kFewRowsHeldBlocks), 4, kFewRowsMaxWarps);
  const LaunchConfig config = {.grid = {RoundUp(columns, 32) / 16},
                               .block = {warps * kWarpSize},
                               .max_index = 4 * std::max(depth, columns)};
  auto& device = problem.device<CudaDevice>();
  if (const char* obstacle = LaunchObstacle(config, device.limits())) return Decline(obstacle);
  const hopper::PackedWeights layout = {static_cast<int>(columns), blocks, type};
  const FewRowsParams params = {.row_stride = RequireRows(problem, type, depth, 16),
                                .residual_stride = residual_stride,
                                .block_runs = layout.block_bytes() / 16,
                                .rows = static_cast<int>(rows),
                                .columns = static_cast<int>(columns),
                                .depth = static_cast<int>(depth),
                                .scale = epilogue->scale,
                                .bounds = {epilogue->low, epilogue->high}};
  Program program;
  program.Type("Element", type);
  program.Type("Residual", residual_type);
  program.Type("Output", problem.RequireOutput(0, problem.output().type).type);
  program.Type("Activation", ActivationName(*epilogue));
  program.Constant("kResidualPlace", ResidualPlace(*epilogue));
  TIERCEL_ASSIGN(const Function* function, program.Compile(device, "few_rows.cuh", "few_rows"));
  TIERCEL_ASSIGN(const void* weights,
                 hopper::PackWeights(problem, layout, {hopper::kMatrixForm, &hopper::PackMatrix}));
  return problem.NewKernel<BoundKernel<FewRowsParams>>(
      function, config, Bindings{{0}, {.address = weights}, {epilogue->bias}, {epilogue->residual}},
      params);
}

}  // namespace tiercel::cuda::kernels
