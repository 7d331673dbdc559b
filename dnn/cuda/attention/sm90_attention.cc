#include "dnn/cuda/attention/sm90_attention.h"

#include <algorithm>

#include "dnn/cuda/attention/attention.h"
#include "dnn/cuda/attention/step.h"
#include "dnn/cuda/runtime/driver.h"

namespace tiercel::cuda::attention {
namespace {

constexpr int kMaxWgmmaHeadSize = 128;

class Sm90AttentionKernel final : public Kernel {
 public:
  Sm90AttentionKernel(const Function* function, const LaunchConfig& config,
                      const AttentionStep& step, const Sm90AttentionLayout& layout, int item_tasks,
                      const Quantizing& quantizing)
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
    const DriverApi& driver = stream.device().driver();
    const AttentionParams& p = params_.attention;
    TIERCEL_TRY(Map(driver, args.inputs[1], layout_.head_size, p.k, params_.keys));
    TIERCEL_TRY(Map(driver, args.inputs[2], layout_.value_size, p.v, params_.values));
    return stream.Launch(*function_, config_, Resolve(bindings_, args), params_);
  }

 private:
  Status Map(const DriverApi& driver, const void* address, int head_size, const HeadStrides& s,
             TensorMap& target) const {
    const auto wide = [](int64_t value) { return static_cast<cuuint64_t>(value); };
    const auto bytes = [&](int64_t stride) { return wide(std::max<int64_t>(2 * stride, 16)); };
    const AttentionParams& p = params_.attention;
    const cuuint64_t sizes[] = {wide(head_size), wide(p.keys), wide(p.key_heads.value),
                                wide(batch_)};
    const cuuint64_t strides[] = {bytes(s.position), bytes(s.head), bytes(s.batch)};
    const cuuint32_t box[] = {static_cast<cuuint32_t>(layout_.panel()),
                              static_cast<cuuint32_t>(layout_.tiling.step_keys), 1, 1};
    const cuuint32_t steps[] = {1, 1, 1, 1};
    CUtensorMap map;
    const CUresult result = driver.cuTensorMapEncodeTiled(
        &map, CU_TENSOR_MAP_DATA_TYPE_UINT16, 4, const_cast<void*>(address), sizes, strides, box,
        steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
        layout_.panel() == 64 ? CU_TENSOR_MAP_SWIZZLE_128B : CU_TENSOR_MAP_SWIZZLE_64B,
        CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    cuuint64_t extent = 2 * sizes[0];
    for (int i = 0; i < 3; ++i) extent += (sizes[i + 1] - 1) * strides[i];
    TIERCEL_ASSIGN(target, FinishTensorMap(driver, result, map, extent));
    return {};
  }

  Sm90AttentionParams params_;
  const Function* function_;
  LaunchConfig config_;
  InputBindings bindings_;
  Sm90AttentionLayout layout_;
  int64_t batch_;
};

Result<const Function*> CompileGroups(const AttentionStep& step, const Sm90AttentionTiling& t,
                                      const QuantizedResult& result) {
  KernelBuilder builder;
  builder.Include("attention/sm90_params.h");
  step.Describe(builder);
  result.Describe(builder);
  builder.Constant("attention::Sm90AttentionLayout", "kLayout",
                   {t.groups, t.step_keys, t.warp_rows, step.head_size, step.value_size});
  return builder.Compile(step.problem.device<CudaDevice>(), "attention/sm90_attention.cuh",
                         "attention_wgmma");
}

// More tasks share each load of the keys; fewer spread more evenly over the blocks.
int ChooseItemTasks(const AttentionStep& step, const Sm90AttentionLayout& layout, int blocks) {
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

const char* WhyUnsupported(Problem& problem) {
  if (const char* reason = AttentionStep::WhyTensorCoreUnsupported(problem, kMaxWgmmaHeadSize))
    return reason;
  if (AttentionStep(problem).mask_kind() == MaskKind::kPerRow) return "a mask for each query";
  if (problem.output().type != problem.ComputeType(0)) return "a float32 output";
  if (!(problem.op<AttentionOp>().scale > 0)) return "a scale that is not positive";
  for (const int input : {1, 2}) {
    const TensorDesc& desc = problem.input(input);
    for (int axis = 0; axis < 3; ++axis) {
      if (desc.shape[axis] > 1 && desc.strides[axis] <= 0)
        return "keys or values with a stride that is not positive";
    }
  }
  return nullptr;
}

Prepared PrepareTiled(Problem& problem, const QuantizedResult& result) {
  if (const char* reason = WhyUnsupported(problem)) return Decline(reason);
  const AttentionStep step(problem);
  const int step_keys = std::max(step.head_size, step.value_size) > 64 ? 64 : 128;
  const Sm90AttentionTiling brief = {1, step_keys, 8};
  const Sm90AttentionTiling busy = {3, step_keys, 16};
  // Every regime's kernel is compiled now, so that no later batch size or length has to wait.
  TIERCEL_ASSIGN(const bool first, step.IsUnlikeTheLast());
  if (first) {
    TIERCEL_TRY(CompileGroups(step, brief, result).status());
    TIERCEL_TRY(CompileGroups(step, busy, result).status());
    TIERCEL_TRY(CompileDecodingAttention(step));
  }
  if (step.rows() <= kDecodingRows) return Decline("at most 16 query rows for a key head");
  const int blocks = step.limits().multiprocessors;
  return PrepareSm90AttentionWith(problem, step.Blocks(brief.task_rows()) <= blocks ? brief : busy,
                                  blocks, result);
}

}  // namespace

Prepared PrepareSm90AttentionWith(Problem& problem, const Sm90AttentionTiling& tiling, int blocks,
                                  const QuantizedResult& result) {
  if (const char* reason = WhyUnsupported(problem)) return Decline(reason);
  const AttentionStep step(problem);
  step.RequireAlignedRows();
  problem.RequireOutput(0, problem.output().type);
  const Sm90AttentionLayout layout = {tiling, step.head_size, step.value_size};
  const int tasks = ChooseItemTasks(step, layout, blocks);
  const int64_t items = step.Blocks(layout.tiling.task_rows() * tasks);
  const LaunchConfig config = {.grid = {std::min<int64_t>(items, blocks)},
                               .block = {tiling.threads()},
                               .dynamic_shared_bytes = layout.bytes(
                                   CeilDiv(items, blocks) * CeilDiv(step.keys, tiling.step_keys)),
                               .max_index = items + int64_t{blocks} * tiling.groups};
  if (const char* reason = WhyLaunchUnsupported(config, step.limits())) return Decline(reason);
  TIERCEL_ASSIGN(const Function* function, CompileGroups(step, tiling, result));
  return problem.NewKernel<Sm90AttentionKernel>(function, config, step, layout, tasks,
                                                result.params);
}

Prepared PrepareSm90Attention(Problem& problem) { return PrepareTiled(problem, {}); }

Prepared PrepareQuantizingAttention(std::span<Problem> members) {
  const std::optional<QuantizedResult> result = QuantizedResult::Match(members, AttentionOp::kId);
  return result ? PrepareTiled(members[0], *result) : Decline("a group of other operators");
}

}  // namespace tiercel::cuda::attention
