#include "dnn/cuda/attention/attention.h"

#include <algorithm>

#include "dnn/cuda/attention/step.h"

namespace tiercel::cuda::attention {
namespace {

constexpr int kMaxMmaHeadSize = 512;
// Above this, a warp's queries and results do not both fit its registers. A block then takes one
// slice of the values, and each slice computes the scores anew.
constexpr int kMaxWholeHeadSize = 256;
constexpr int kValueSlice = 128;

constexpr AttentionTiling kByKeys = {1, 1, 4, 32};
constexpr AttentionTiling kByRows = {4, 1, 1, 64};

// The step as one block sees it.
AttentionStep Sliced(Problem& problem) {
  AttentionStep step(problem);
  if (std::max(step.head_size, step.value_size) > kMaxWholeHeadSize) {
    step.value_size = std::min(step.value_size, kValueSlice);
  }
  return step;
}

int64_t Slices(const AttentionStep& step) {
  return step.problem.output().shape[3] / step.value_size;
}

const char* WhyMmaUnsupported(Problem& problem) {
  if (const char* reason = AttentionStep::WhyTensorCoreUnsupported(problem, kMaxMmaHeadSize))
    return reason;
  const bool even = problem.output().shape[3] % Sliced(problem).value_size == 0;
  return even ? nullptr : "large heads that are not a multiple of 128";
}

Result<const Function*> CompileMma(const AttentionStep& step, const AttentionTiling& t) {
  KernelBuilder builder;
  builder.Include("attention/params.h");
  step.Describe(builder);
  builder.Constant(
      "attention::AttentionLayout", "kLayout",
      {t.row_warps, t.row_tiles, t.key_warps, t.warp_keys, step.head_size, step.value_size});
  return builder.Compile(step.problem.device<CudaDevice>(), "attention/mma.cuh", "attention_mma");
}

// With fewer keys in a step, where the GPU lacks the shared memory.
AttentionTiling Fitted(const AttentionStep& step, AttentionTiling tiling) {
  while (tiling.step_keys() > 16 && AttentionLayout{tiling, step.head_size, step.value_size}.bytes(
                                        INT32_MAX) > step.limits().opt_in_shared_bytes) {
    (tiling.warp_keys > 16 ? tiling.warp_keys : tiling.key_warps) /= 2;
  }
  return tiling;
}

// With few rows the time is one block's latency, so the warps divide the keys.
bool HasFewRows(const AttentionStep& step) {
  return step.rows() <= kDecodingRows ||
         step.Blocks(kByKeys.rows()) * Slices(step) <= 2 * step.limits().multiprocessors;
}

// A decoder's few rows would leave a long context to a few multiprocessors. A block has two steps
// on their way at once, so it gains nothing from fewer.
int64_t ClusterSize(const AttentionStep& step, const AttentionTiling& tiling) {
  if (tiling.key_warps == 1 || step.problem.device<CudaDevice>().capability() < 90) return 1;
  const int64_t available =
      step.limits().multiprocessors / (step.Blocks(tiling.rows()) * Slices(step));
  const int64_t useful = step.keys / (2 * tiling.step_keys());
  return std::clamp<int64_t>(std::min(available, useful), 1, step.limits().max_cluster_blocks);
}

}  // namespace

Prepared PrepareMmaAttentionWith(Problem& problem, const AttentionTiling& tiling) {
  if (const char* reason = WhyMmaUnsupported(problem)) return Decline(reason);
  const AttentionStep step = Sliced(problem);
  step.RequireAlignedRows();
  problem.RequireOutput(0, problem.output().type);
  const int64_t cluster = ClusterSize(step, tiling);
  const LaunchConfig config = {
      .grid = {step.Blocks(tiling.rows()), cluster, Slices(step)},
      .block = {tiling.threads()},
      .cluster = {1, cluster},
      .dynamic_shared_bytes =
          AttentionLayout{tiling, step.head_size, step.value_size}.bytes(step.keys)};
  if (const char* reason = WhyLaunchUnsupported(config, step.limits())) return Decline(reason);
  TIERCEL_ASSIGN(const Function* function, CompileMma(step, tiling));
  return problem.NewKernel<BoundKernel<AttentionParams>>(
      function, config, FirstInputs(problem.input_count()), step.Params(tiling.rows()));
}

Prepared PrepareMmaAttention(Problem& problem) {
  if (const char* reason = WhyMmaUnsupported(problem)) return Decline(reason);
  const AttentionStep step = Sliced(problem);
  const bool few_rows = HasFewRows(step);
  // The other is compiled now too, so that no later batch size or length has to wait for it.
  // Where the warp-group kernel serves the step, its algorithm has just done the like.
  TIERCEL_ASSIGN(const bool first, step.IsUnlikeTheLast());
  if (first) TIERCEL_TRY(CompileMma(step, Fitted(step, few_rows ? kByRows : kByKeys)).status());
  return PrepareMmaAttentionWith(problem, Fitted(step, few_rows ? kByKeys : kByRows));
}

Status CompileDecodingAttention(const AttentionStep& step) {
  return CompileMma(step, Fitted(step, kByKeys)).status();
}

Prepared PrepareSimtAttention(Problem& problem) {
  if (const char* reason = AttentionStep::WhyUnsupported(problem)) return Decline(reason);
  const AttentionStep step(problem);
  const LaunchConfig config = {
      .grid = {step.Blocks(kSimtRows), CeilDiv(step.value_size, SimtSlice(step.value_size))},
      .block = {kSimtWarps * kWarpSize},
      .dynamic_shared_bytes = 4 * SimtSharedFloats(step.head_size, step.value_size)};
  if (const char* reason = WhyLaunchUnsupported(config, step.limits())) return Decline(reason);
  problem.RequireOutput(0, problem.output().type);
  KernelBuilder builder;
  builder.Include("attention/params.h");
  step.Describe(builder);
  builder.Type("Query", problem.input(0).type);
  builder.Type("Key", problem.input(1).type);
  builder.Type("Value", problem.input(2).type);
  TIERCEL_ASSIGN(const Function* function, builder.Compile(problem.device<CudaDevice>(),
                                                           "attention/simt.cuh", "attention_simt"));
  return problem.NewKernel<BoundKernel<AttentionParams>>(
      function, config, FirstInputs(problem.input_count()), step.Params(kSimtRows));
}

}  // namespace tiercel::cuda::attention
