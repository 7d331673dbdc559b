// BlockGather and ExpertMatMul, which read only the weights that indices pick.

#include <algorithm>

#include "dnn/cuda/gemm/block_packing.h"
#include "dnn/cuda/gemm/picked_params.h"
#include "dnn/cuda/jit/launch.h"

namespace tiercel::cuda::gemm {

Prepared PrepareBlockGather(Problem& problem) {
  auto& device = problem.device<CudaDevice>();
  const TensorDesc& w = problem.input(0);
  const TensorDesc& y = problem.output();
  if (!IsServed(y.type, device)) return Decline("an unsupported type");
  if (!problem.IsConstant(0)) return Decline("weights that are not constant");
  const int64_t count = problem.input(1).elements();
  if (w.shape[0] == 0 || std::max({w.shape[0], y.shape.back(), count}) > kMaxSize)
    return Decline("no columns, or a size above 2^28");
  const LaunchConfig config = {.grid = GridFor(y.elements() / kUnitCodes),
                               .block = {kBlockThreads}};
  if (const char* reason = WhyLaunchUnsupported(config, device.limits())) return Decline(reason);
  const PackedBlocks layout = LayoutOf(problem.op<BlockGatherOp>().Blocks(), w);
  KernelBuilder builder;
  builder.Type("Indices", problem.RequireInput(1).type);
  builder.Type("Output", problem.RequireOutput(0, y.type).type);
  DescribeUnits(layout, builder);
  TIERCEL_ASSIGN(const Function* function,
                 builder.Compile(device, "gemm/block_gather.cuh", "block_gather"));
  TIERCEL_ASSIGN(const void* weights, PackBlocks(problem, 0, layout));
  return problem.NewKernel<BoundKernel<BlockGatherParams>>(
      function, config, InputBindings{{.address = weights}, {1}},
      BlockGatherParams{layout, static_cast<int>(count)});
}

Prepared PrepareExperts(Problem& problem) {
  auto& device = problem.device<CudaDevice>();
  const auto& op = problem.op<ExpertMatMulOp>();
  const TensorDesc& y = problem.output();
  const DType weight_type = op.has_blocks() ? DType::kFloat32 : problem.ComputeType(1);
  if (!IsServed(problem.input(0).type, device) || !IsServed(y.type, device) ||
      !IsServed(weight_type, device)) {
    return Decline("an unsupported type");
  }
  if (!problem.IsConstant(1)) return Decline("weights that are not constant");
  const int64_t experts = problem.input(1).shape[0];
  const int64_t k_size = problem.input(0).shape[2];
  const int64_t columns = y.shape[2];
  const int64_t pairs = y.shape[0] * y.shape[1];
  if (problem.input(1).elements() == 0 || std::max({experts * columns, k_size, pairs}) > kMaxSize)
    return Decline("no weights, or a size above 2^28");
  const LaunchConfig config = {.grid = {pairs, CeilDiv(columns, kBlockThreads / kWarpSize)},
                               .block = {kBlockThreads}};
  if (const char* reason = WhyLaunchUnsupported(config, device.limits())) return Decline(reason);
  const ExpertParams params = {
      op.has_blocks() ? LayoutOf(op.Blocks(), problem.input(1)) : PackedBlocks{0, 0, kUnitCodes, 8},
      static_cast<int>(experts), static_cast<int>(columns), static_cast<int>(k_size),
      static_cast<int>(y.shape[1] / problem.input(0).shape[1])};
  KernelBuilder builder;
  builder.Type("Row", problem.RequireInput(0).type);
  builder.Type("Weight", weight_type);
  builder.Type("Indices", problem.RequireInput(2).type);
  builder.Type("Output", problem.RequireOutput(0, y.type).type);
  builder.Constant("kHasBlocks", op.has_blocks());
  DescribeUnits(params.layout, builder);
  TIERCEL_ASSIGN(const Function* function, builder.Compile(device, "gemm/experts.cuh", "experts"));
  const auto transposed = [&](int64_t i) {
    const int64_t column = i / k_size;
    return (column / columns * k_size + i % k_size) * columns + column % columns;
  };
  const Packing packing = {"cuda experts", {k_size, columns, static_cast<int>(weight_type)}};
  TIERCEL_ASSIGN(const void* weights, op.has_blocks()
                                          ? PackBlocks(problem, 1, params.layout)
                                          : PackElements(problem, 1, packing, weight_type,
                                                         experts * columns * k_size, transposed));
  return problem.NewKernel<BoundKernel<ExpertParams>>(
      function, config, InputBindings{{0}, {.address = weights}, {2}}, params);
}

}  // namespace tiercel::cuda::gemm
