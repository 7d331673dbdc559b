#include "dnn/cuda/kernels/attention.h"

#include <algorithm>

#include "dnn/cuda/kernels/attention_step.h"

namespace tiercel::cuda::kernels {
namespace {

constexpr int kMaxMmaDepth = 256;
constexpr int kMaxGroupDepth = 128;
constexpr AttentionTiling kByKeys = {1, 1, 4, 32};
constexpr AttentionTiling kByRows = {4, 1, 1, 64};

// ---- mma.sync ----

Result<const Function*> CompileMma(const AttentionStep& step, const AttentionTiling& t) {
  Program program("attention_params.h");
  step.Describe(program);
  program.Constant(
      "AttentionLayout", "kLayout",
      {t.row_warps, t.row_tiles, t.key_warps, t.warp_keys, step.depth, step.value_depth});
  return program.Compile(step.problem.device<CudaDevice>(), "attention_mma.cuh", "attention_mma");
}

const DeviceLimits& LimitsOf(const AttentionStep& step) {
  return step.problem.device<CudaDevice>().limits();
}

// With fewer keys in a step, where the GPU lacks the shared memory.
AttentionTiling Fitted(const AttentionStep& step, AttentionTiling tiling) {
  while (tiling.step_keys() > 16 && AttentionLayout{tiling, step.depth, step.value_depth}.bytes(
                                        INT32_MAX) > LimitsOf(step).opt_in_shared_bytes) {
    (tiling.warp_keys > 16 ? tiling.warp_keys : tiling.key_warps) /= 2;
  }
  return tiling;
}

// With few rows the time is one block's latency, so the warps divide the keys.
bool HasFewRows(const AttentionStep& step) {
  return step.rows() <= kByKeys.rows() ||
         step.Blocks(kByKeys.rows()) <= 2 * LimitsOf(step).multiprocessors;
}

// ---- Warp groups ----

class GroupAttentionKernel final : public Kernel {
 public:
  GroupAttentionKernel(const Function* function, const LaunchConfig& config,
                       const AttentionStep& step, const GroupAttentionLayout& layout,
                       int item_tasks)
      : params_{.keys = {},
                .values = {},
                .attention = step.Params(64 * item_tasks),
                .items = static_cast<int>(step.Blocks(64 * item_tasks)),
                .item_tasks = item_tasks},
        function_(function),
        config_(config),
        bindings_(FirstInputs(step.problem.input_count())),
        layout_(layout),
        batch_(step.batch) {}

  Status Run(const RunArgs& args) override {
    CudaStream& stream = CudaStream::Of(args);
    const Driver& driver = stream.device().driver();
    const AttentionParams& p = params_.attention;
    TIERCEL_TRY(Map(driver, args.inputs[1], layout_.depth, p.k, params_.keys));
    TIERCEL_TRY(Map(driver, args.inputs[2], layout_.value_depth, p.v, params_.values));
    return stream.Launch(*function_, config_, Resolve(bindings_, args), params_);
  }

 private:
  Status Map(const Driver& driver, const void* address, int depth, const HeadStrides& s,
             TensorMap& target) const {
    const auto wide = [](int64_t value) { return static_cast<cuuint64_t>(value); };
    const auto bytes = [&](int64_t stride) { return wide(std::max<int64_t>(2 * stride, 16)); };
    const AttentionParams& p = params_.attention;
    const cuuint64_t sizes[] = {wide(depth), wide(p.keys), wide(p.key_heads.value), wide(batch_)};
    const cuuint64_t strides[] = {bytes(s.position), bytes(s.head), bytes(s.batch)};
    const cuuint32_t box[] = {static_cast<cuuint32_t>(layout_.panel()),
                              static_cast<cuuint32_t>(layout_.tiling.step_keys), 1, 1};
    const cuuint32_t steps[] = {1, 1, 1, 1};
    CUtensorMap map;
    TIERCEL_TRY(driver.Check(
        driver.cuTensorMapEncodeTiled(
            &map, CU_TENSOR_MAP_DATA_TYPE_UINT16, 4, const_cast<void*>(address), sizes, strides,
            box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
            layout_.panel() == 64 ? CU_TENSOR_MAP_SWIZZLE_128B : CU_TENSOR_MAP_SWIZZLE_64B,
            CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
        "describe a tensor"));
    std::ranges::copy(map.opaque, target.opaque);
    // Drivers up to CUDA 13.1 set a bit that is wrong for a tensor under 128 KiB.
    cuuint64_t extent = 2 * sizes[0];
    for (int i = 0; i < 3; ++i) extent += (sizes[i + 1] - 1) * strides[i];
    if (extent < (128 << 10)) target.opaque[1] &= ~(1ULL << 21);
    return {};
  }

  GroupAttentionParams params_;
  const Function* function_;
  LaunchConfig config_;
  Bindings bindings_;
  GroupAttentionLayout layout_;
  int64_t batch_;
};

const char* GroupObstacle(Problem& problem) {
  if (const char* obstacle = AttentionStep::TensorCoreObstacle(problem, kMaxGroupDepth))
    return obstacle;
  if (AttentionStep(problem).mask_kind() == MaskKind::kPerRow) return "a mask for each query";
  if (problem.output().type != problem.ComputeType(0)) return "a float32 output";
  if (!(problem.op<AttentionOp>().scale > 0)) return "a scale that is not positive";
  for (const int input : {1, 2}) {
    const TensorDesc& desc = problem.input(input);
    for (int axis = 0; axis < 3; ++axis) {
      if (desc.shape[axis] > 1 && desc.strides[axis] <= 0) return "repeated or reversed keys";
    }
  }
  return nullptr;
}

Result<const Function*> CompileGroups(const AttentionStep& step, const GroupAttentionTiling& t) {
  Program program("group_attention_params.h");
  step.Describe(program);
  program.Constant("GroupAttentionLayout", "kLayout",
                   {t.groups, t.step_keys, step.depth, step.value_depth});
  return program.Compile(step.problem.device<CudaDevice>(), "attention_wgmma.cuh",
                         "attention_wgmma");
}

// More tasks share each load of the keys; fewer spread more evenly over the blocks.
int ChooseItemTasks(const AttentionStep& step, const GroupAttentionLayout& layout, int blocks) {
  const int groups = layout.tiling.groups;
  const bool resident = step.keys <= layout.stages() * layout.tiling.step_keys;
  const int most = std::min(CeilDiv(step.rows(), 64), resident ? 4 * groups : groups);
  const auto cost = [&](int tasks) {
    const int64_t items = CeilDiv(step.Blocks(64 * tasks), blocks);
    // Groups can work on different items only while the ring holds them.
    const int64_t turns = RoundUp(items * (resident ? tasks : groups), groups);
    return 2 * (items * tasks + turns) + items;
  };
  int best = 1;
  for (int tasks = 2; tasks <= most; ++tasks) {
    if (cost(tasks) <= cost(best)) best = tasks;
  }
  return best;
}

}  // namespace

Prepared PrepareGroupAttentionWith(Problem& problem, const GroupAttentionTiling& tiling,
                                   int blocks) {
  if (const char* obstacle = GroupObstacle(problem)) return Decline(obstacle);
  const AttentionStep step(problem);
  step.RequireAlignedRows();
  problem.RequireOutput(0, problem.output().type);
  const GroupAttentionLayout layout = {tiling, step.depth, step.value_depth};
  const int tasks = ChooseItemTasks(step, layout, blocks);
  const int64_t items = step.Blocks(64 * tasks);
  const LaunchConfig config = {.grid = {std::min<int64_t>(items, blocks)},
                               .block = {tiling.threads()},
                               .dynamic_shared_bytes = layout.bytes(),
                               .max_index = items + int64_t{blocks} * tiling.groups};
  if (const char* obstacle = LaunchObstacle(config, LimitsOf(step))) return Decline(obstacle);
  TIERCEL_ASSIGN(const Function* function, CompileGroups(step, tiling));
  return problem.NewKernel<GroupAttentionKernel>(function, config, step, layout, tasks);
}

Prepared PrepareGroupAttention(Problem& problem) {
  if (const char* obstacle = GroupObstacle(problem)) return Decline(obstacle);
  const AttentionStep step(problem);
  const GroupAttentionTiling tiling = {3, std::max(step.depth, step.value_depth) > 64 ? 64 : 128};
  // Both regimes' kernels are compiled now, so that no later batch size or length has to wait.
  if (HasFewRows(step)) {
    TIERCEL_TRY(CompileGroups(step, tiling).status());
    return Decline("few rows");
  }
  TIERCEL_TRY(CompileMma(step, Fitted(step, kByKeys)).status());
  return PrepareGroupAttentionWith(problem, tiling, LimitsOf(step).multiprocessors);
}

Prepared PrepareMmaAttentionWith(Problem& problem, const AttentionTiling& tiling) {
  if (const char* obstacle = AttentionStep::TensorCoreObstacle(problem, kMaxMmaDepth))
    return Decline(obstacle);
  const AttentionStep step(problem);
  step.RequireAlignedRows();
  problem.RequireOutput(0, problem.output().type);
  const LaunchConfig config = {
      .grid = {step.Blocks(tiling.rows())},
      .block = {tiling.threads()},
      .dynamic_shared_bytes =
          AttentionLayout{tiling, step.depth, step.value_depth}.bytes(step.keys)};
  if (const char* obstacle = LaunchObstacle(config, LimitsOf(step))) return Decline(obstacle);
  TIERCEL_ASSIGN(const Function* function, CompileMma(step, tiling));
  return problem.NewKernel<BoundKernel<AttentionParams>>(
      function, config, FirstInputs(problem.input_count()), step.Params(tiling.rows()));
}

Prepared PrepareMmaAttention(Problem& problem) {
  if (const char* obstacle = AttentionStep::TensorCoreObstacle(problem, kMaxMmaDepth))
    return Decline(obstacle);
  const AttentionStep step(problem);
  const bool few_rows = HasFewRows(step);
  if (!kHopperFamily.Serves(problem.device<CudaDevice>().capability()) || GroupObstacle(problem)) {
    TIERCEL_TRY(CompileMma(step, Fitted(step, few_rows ? kByRows : kByKeys)).status());
  }
  return PrepareMmaAttentionWith(problem, Fitted(step, few_rows ? kByKeys : kByRows));
}

Prepared PrepareSimtAttention(Problem& problem) {
  if (const char* obstacle = AttentionStep::Obstacle(problem)) return Decline(obstacle);
  const AttentionStep step(problem);
  const LaunchConfig config = {
      .grid = {step.Blocks(kSimtRows), CeilDiv(step.value_depth, SimtSlice(step.value_depth))},
      .block = {kSimtWarps * kWarpSize},
      .dynamic_shared_bytes = 4 * SimtSharedFloats(step.depth, step.value_depth)};
  if (const char* obstacle = LaunchObstacle(config, LimitsOf(step))) return Decline(obstacle);
  problem.RequireOutput(0, problem.output().type);
  Program program("attention_params.h");
  step.Describe(program);
  program.Type("Query", problem.input(0).type);
  program.Type("Key", problem.input(1).type);
  program.Type("Value", problem.input(2).type);
  TIERCEL_ASSIGN(const Function* function, program.Compile(problem.device<CudaDevice>(),
                                                           "attention_simt.cuh", "attention_simt"));
  return problem.NewKernel<BoundKernel<AttentionParams>>(
      function, config, FirstInputs(problem.input_count()), step.Params(kSimtRows));
}

}  // namespace tiercel::cuda::kernels
