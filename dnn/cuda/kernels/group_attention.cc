#include "dnn/cuda/kernels/group_attention.h"

#include <algorithm>

#include "dnn/cuda/kernels/attention.h"
#include "dnn/cuda/kernels/attention_step.h"

namespace tiercel::cuda::kernels {
namespace {

constexpr int kMaxGroupDepth = 128;

class GroupAttentionKernel final : public Kernel {
 public:
  GroupAttentionKernel(const Function* function, const LaunchConfig& config,
                       const AttentionStep& step, const GroupAttentionLayout& layout,
                       int item_tasks, const Quantizing& quantizing)
      : params_{.keys = {},
                .values = {},
                .attention = step.Params(layout.tiling.task_rows() * item_tasks),
                .items = static_cast<int>(step.Blocks(layout.tiling.task_rows() * item_tasks)),
                .item_tasks = item_tasks,
                .quantizing = quantizing},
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

Result<const Function*> CompileGroups(const AttentionStep& step, const GroupAttentionTiling& t,
                                      const QuantizedResult& result) {
  Program program("group_attention_params.h");
  step.Describe(program);
  result.Describe(program);
  program.Constant("GroupAttentionLayout", "kLayout",
                   {t.groups, t.step_keys, t.warp_rows, step.depth, step.value_depth});
  return program.Compile(step.problem.device<CudaDevice>(), "attention_wgmma.cuh",
                         "attention_wgmma");
}

// More tasks share each load of the keys; fewer spread more evenly over the blocks.
int ChooseItemTasks(const AttentionStep& step, const GroupAttentionLayout& layout, int blocks) {
  const int groups = layout.tiling.groups;
  const bool resident = step.keys <= layout.stages() * layout.tiling.step_keys;
  const int most =
      std::min(CeilDiv(step.rows(), layout.tiling.task_rows()), resident ? 4 * groups : groups);
  const auto cost = [&](int tasks) {
    const int64_t items = CeilDiv(step.Blocks(layout.tiling.task_rows() * tasks), blocks);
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

const char* Obstacle(Problem& problem) {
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

Prepared PrepareTiled(Problem& problem, const QuantizedResult& result) {
  if (const char* obstacle = Obstacle(problem)) return Decline(obstacle);
  const AttentionStep step(problem);
  const int step_keys = std::max(step.depth, step.value_depth) > 64 ? 64 : 128;
  const GroupAttentionTiling brief = {1, step_keys, 8};
  const GroupAttentionTiling busy = {3, step_keys, 16};
  // Every regime's kernel is compiled now, so that no later batch size or length has to wait.
  TIERCEL_ASSIGN(const bool first, step.IsUnlikeTheLast());
  if (first) {
    TIERCEL_TRY(CompileGroups(step, brief, result).status());
    TIERCEL_TRY(CompileGroups(step, busy, result).status());
    TIERCEL_TRY(CompileDecodingAttention(step));
  }
  if (step.rows() <= kDecodingRows) return Decline("few queries");
  const int blocks = step.limits().multiprocessors;
  return PrepareGroupAttentionWith(problem, step.Blocks(brief.task_rows()) <= blocks ? brief : busy,
                                   blocks, result);
}

}  // namespace

Prepared PrepareGroupAttentionWith(Problem& problem, const GroupAttentionTiling& tiling, int blocks,
                                   const QuantizedResult& result) {
  if (const char* obstacle = Obstacle(problem)) return Decline(obstacle);
  const AttentionStep step(problem);
  step.RequireAlignedRows();
  problem.RequireOutput(0, problem.output().type);
  const GroupAttentionLayout layout = {tiling, step.depth, step.value_depth};
  const int tasks = ChooseItemTasks(step, layout, blocks);
  const int64_t items = step.Blocks(layout.tiling.task_rows() * tasks);
  const LaunchConfig config = {.grid = {std::min<int64_t>(items, blocks)},
                               .block = {tiling.threads()},
                               .dynamic_shared_bytes = layout.bytes(
                                   CeilDiv(items, blocks) * CeilDiv(step.keys, tiling.step_keys)),
                               .max_index = items + int64_t{blocks} * tiling.groups};
  if (const char* obstacle = LaunchObstacle(config, step.limits())) return Decline(obstacle);
  TIERCEL_ASSIGN(const Function* function, CompileGroups(step, tiling, result));
  return problem.NewKernel<GroupAttentionKernel>(function, config, step, layout, tasks,
                                                 result.params);
}

Prepared PrepareGroupAttention(Problem& problem) { return PrepareTiled(problem, {}); }

Prepared PrepareQuantizingAttention(std::span<Problem> members) {
  const std::optional<QuantizedResult> result = QuantizedResult::Match(members, AttentionOp::kId);
  return result ? PrepareTiled(members[0], *result) : Decline("other members");
}

}  // namespace tiercel::cuda::kernels
