#include <algorithm>

#include "dnn/cuda/gemm/few_rows_step.h"
#include "dnn/cuda/gemm/sm90_packing.h"
#include "dnn/cuda/gemm/sm90_tiles.h"

namespace tiercel::cuda::gemm {

// Takes a MatMul of up to 8 rows in 16 bits or 4 in float32, or a kRowsGemm group that ends in one.
Prepared PrepareFewRows(std::span<Problem> members) {
  if (IdOf(members.back().op()) != MatMulOp::kId)
    return Decline("a group that ends with another operator");
  FewRowsStep step(members);
  Problem& problem = step.matmul;
  const DType type = problem.ComputeType(0);
  if (step.rows > kFewRows) return Decline("more than 8 rows");
  // Under tf32, more rows would not share these packed weights.
  if (!IsHalfWidth(type) && (type != DType::kFloat32 || problem.precision() == Precision::kTf32)) {
    return Decline("an unsupported type");
  }
  if (type == DType::kFloat32 && step.rows > kFewRows / 2) return Decline("over 4 rows of float32");
  if (step.k_size % 8 != 0) return Decline("K is not a multiple of 8");
  if (problem.input(1).elements() != step.k_size * step.columns) return Decline("batched weights");
  const int64_t blocks = CeilDiv(step.k_size * static_cast<int64_t>(SizeOf(type)), kRowBytes);
  // One thread finishes each element, so there are at least four warps.
  const int threads =
      kWarpSize * static_cast<int>(std::clamp<int64_t>(CeilDiv(blocks, kHeldBlocks), 4, 16));
  if (const char* reason = step.Bind(threads)) return Decline(reason);

  LaunchConfig config = {.grid = {RoundUp(step.columns, 32) / kBlockColumns},
                         .block = {threads},
                         .static_shared_bytes = kStaticSharedBytes};
  if (step.makes_rows()) {
    config.dynamic_shared_bytes =
        static_cast<int64_t>(SizeOf(type)) * step.rows * StagedPitch(static_cast<int>(step.k_size));
  } else {
    step.params.row_strides[0] = RequireRows(problem, type, step.k_size, 16);
  }
  auto& device = problem.device<CudaDevice>();
  if (const char* reason = WhyLaunchUnsupported(config, device.limits())) return Decline(reason);
  const PackedWeights layout = {static_cast<int>(step.columns), blocks, type};
  step.params.block_runs = layout.block_bytes() / 16;
  KernelBuilder builder;
  builder.Type("Element", type);
  step.Describe(builder);
  TIERCEL_ASSIGN(const Function* function,
                 builder.Compile(device, "gemm/few_rows.cuh", "few_rows"));
  TIERCEL_ASSIGN(const void* weights, PackWeights(problem, layout, {kMatrixForm, &PackMatrix}));
  return step.NewKernel(function, config, weights);
}

}  // namespace tiercel::cuda::gemm
