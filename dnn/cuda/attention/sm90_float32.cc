#include "dnn/cuda/attention/step.h"

namespace tiercel::cuda::attention {

// Takes float32 with head sizes in multiples of 8, up to 128.
Prepared PrepareSm90Float32Attention(Problem& problem) {
  constexpr int kMaxHeadSize = 128;
  if (const char* reason = AttentionStep::WhyUnsupported(problem)) return Decline(reason);
  for (int i = 0; i < 3; ++i) {
    const int64_t size = problem.input(i).shape[3];
    if (problem.input(i).type != DType::kFloat32 || problem.ComputeType(i) != DType::kFloat32) {
      return Decline("a type other than float32");
    }
    if (size == 0 || size % 8 != 0 || size > kMaxHeadSize) {
      return Decline("an unsupported head size");
    }
  }
  const AttentionStep step(problem);
  step.RequireAlignedRows();
  problem.RequireOutput(0, DType::kFloat32);
  const AttentionTiling& tiling = kFloat32Tiling;
  const int key_pitch = Float32Pitch(step.head_size);
  const LaunchConfig config = {
      .grid = {step.Blocks(tiling.rows())},
      .block = {tiling.threads()},
      .dynamic_shared_bytes = tiling.rows() * key_pitch +
                              2 * tiling.step_keys() * (key_pitch + Float32Pitch(step.value_size))};
  if (const char* reason = WhyLaunchUnsupported(config, step.limits())) return Decline(reason);
  KernelBuilder builder;
  builder.Include("attention/params.h");
  step.Describe(builder);
  TIERCEL_ASSIGN(const Function* function,
                 builder.Compile(problem.device<CudaDevice>(), "attention/sm90_float32.cuh",
                                 "attention_float32"));
  return problem.NewKernel<BoundKernel<AttentionParams>>(
      function, config, FirstInputs(problem.input_count()), step.Params(tiling.rows()));
}

}  // namespace tiercel::cuda::attention
