#include "dnn/cuda/kernels/attention.h"

#include <algorithm>

#include "dnn/cuda/kernels/program.h"

namespace tiercel::cuda::kernels {
namespace {

constexpr int kMaskInput = 3;
constexpr int kMaxMmaDepth = 256;

// A step's sizes, once Obstacle has found none.
struct Sizes {
  explicit Sizes(const Problem& problem)
      : batch(problem.input(0).shape[0]),
        queries(static_cast<int>(problem.input(0).shape[1])),
        keys(static_cast<int>(problem.input(1).shape[1])),
        key_heads(static_cast<int>(problem.input(1).shape[2])),
        group(static_cast<int>(problem.input(0).shape[2] / key_heads)),
        depth(static_cast<int>(problem.input(0).shape[3])),
        value_depth(static_cast<int>(problem.input(2).shape[3])) {}

  int RowBlocks(int block_rows) const { return CeilDiv(queries * group, block_rows); }
  int64_t Blocks(int block_rows) const { return batch * key_heads * RowBlocks(block_rows); }

  int64_t batch;
  int queries;
  int keys;
  int key_heads;
  int group;
  int depth;
  int value_depth;
};

const char* Obstacle(const Problem& problem) {
  if (!AreServed(problem)) return "this type";
  const Dims& q = problem.input(0).shape;
  const Dims& v = problem.input(2).shape;
  const bool fits = std::max({q[1] * q[2], q[3], v[1], v[3]}) <= kMaxSize;
  return fits ? nullptr : "a tensor too large for the kernel's indices";
}

const char* MmaObstacle(const Problem& problem) {
  if (const char* obstacle = Obstacle(problem)) return obstacle;
  if (!IsHalfWidth(problem.ComputeType(0))) return "float32";
  const Sizes sizes(problem);
  for (const int depth : {sizes.depth, sizes.value_depth}) {
    if (depth == 0 || depth % 8 != 0 || depth > kMaxMmaDepth) return "this depth";
  }
  return sizes.keys == 0 ? "no keys" : nullptr;
}

HeadStrides MaskStrides(const Problem& problem) {
  if (problem.input_count() <= kMaskInput) return {};
  const TensorDesc& mask = problem.input(kMaskInput);
  const auto stride = [&](int axis) { return mask.shape[axis] == 1 ? 0 : mask.strides[axis]; };
  return {stride(0), stride(2), stride(1), stride(3)};
}

AttentionParams ParamsOf(const Problem& problem, int block_rows) {
  const auto& op = problem.op<AttentionOp>();
  const Sizes sizes(problem);
  const auto strides = [&](int input) {
    const Dims& s = problem.input(input).strides;
    return HeadStrides{s[0], s[1], s[2], s[3]};
  };
  return {strides(0),    strides(1),         strides(2),      MaskStrides(problem),
          sizes.queries, sizes.keys,         sizes.key_heads, sizes.RowBlocks(block_rows),
          op.scale,      op.zero_masked_rows};
}

// What both kernels are compiled for. It holds no length, so a new one needs no new kernel.
void Describe(const Problem& problem, Program& program) {
  const Sizes sizes(problem);
  const HeadStrides mask = MaskStrides(problem);
  const bool masked = problem.input_count() > kMaskInput;
  const bool per_row = mask.position != 0 || (sizes.group > 1 && mask.head != 0);
  const MaskKind kind = per_row ? MaskKind::kPerRow : masked ? MaskKind::kPerKey : MaskKind::kNone;
  program.Constant("MaskKind", "kMaskKind", {static_cast<int>(kind)});
  program.Type("Mask", masked ? problem.input(kMaskInput).type : DType::kFloat32);
  program.Type("Output", problem.output().type);
  program.Constant("kGroup", sizes.group);
  program.Constant("kCausal", problem.op<AttentionOp>().causal);
  program.Constant("kDepth", sizes.depth);
  program.Constant("kValueDepth", sizes.value_depth);
}

Result<const Function*> CompileMma(const Problem& problem, const AttentionLayout& layout) {
  Program program("attention_params.h");
  Describe(problem, program);
  program.Type("Element", problem.ComputeType(0));
  const AttentionTiling& t = layout.tiling;
  program.Constant(
      "AttentionLayout", "kLayout",
      {t.row_warps, t.row_tiles, t.key_warps, t.warp_keys, layout.depth, layout.value_depth});
  return program.Compile(problem.device<CudaDevice>(), "attention_mma.cuh", "attention_mma");
}

}  // namespace

Prepared PrepareMmaAttentionWith(Problem& problem, const AttentionTiling& tiling) {
  if (const char* obstacle = MmaObstacle(problem)) return Decline(obstacle);
  const DType type = problem.ComputeType(0);
  for (int i = 0; i < kMaskInput; ++i) {
    const Operand& input = problem.inputs()[i];
    if (input.desc.type != type || !HasAlignedRows(input, 16)) problem.RequireInput(i, type);
  }
  problem.RequireOutput(0, problem.output().type);
  const Sizes sizes(problem);
  const AttentionLayout layout = {tiling, sizes.depth, sizes.value_depth};
  const LaunchConfig config = {.grid = {sizes.Blocks(tiling.rows())},
                               .block = {tiling.threads()},
                               .dynamic_shared_bytes = layout.bytes()};
  if (const char* obstacle = LaunchObstacle(config, problem.device<CudaDevice>().limits())) {
    return Decline(obstacle);
  }
  TIERCEL_ASSIGN(const Function* function, CompileMma(problem, layout));
  return problem.NewKernel<BoundKernel<AttentionParams>>(
      function, config, FirstInputs(problem.input_count()), ParamsOf(problem, tiling.rows()));
}

Prepared PrepareMmaAttention(Problem& problem) {
  if (const char* obstacle = MmaObstacle(problem)) return Decline(obstacle);
  const Sizes sizes(problem);
  const DeviceLimits& limits = problem.device<CudaDevice>().limits();
  const auto fitted = [&](AttentionTiling tiling) {
    while (AttentionLayout{tiling, sizes.depth, sizes.value_depth}.bytes() >
               limits.opt_in_shared_bytes &&
           tiling.step_keys() > 16) {
      (tiling.warp_keys > 16 ? tiling.warp_keys : tiling.key_warps) /= 2;
    }
    return tiling;
  };
  const AttentionTiling by_keys = fitted({1, 1, 4, 32});
  const AttentionTiling by_rows = fitted({4, 1, 1, 64});
  const bool few_rows = sizes.queries * sizes.group <= by_keys.rows() ||
                        sizes.Blocks(by_keys.rows()) <= 2 * limits.multiprocessors;
  Prepared prepared = PrepareMmaAttentionWith(problem, few_rows ? by_keys : by_rows);
  if (prepared.kernel == nullptr) return prepared;
  // The other is compiled now too, so that no later batch size or length has to wait for it.
  TIERCEL_TRY(
      CompileMma(problem, {few_rows ? by_rows : by_keys, sizes.depth, sizes.value_depth}).status());
  return prepared;
}

Prepared PrepareSimtAttention(Problem& problem) {
  if (const char* obstacle = Obstacle(problem)) return Decline(obstacle);
  const Sizes sizes(problem);
  auto& device = problem.device<CudaDevice>();
  const LaunchConfig config = {
      .grid = {sizes.Blocks(kSimtRows), CeilDiv(sizes.value_depth, SimtSlice(sizes.value_depth))},
      .block = {kSimtWarps * kWarpSize},
      .dynamic_shared_bytes = 4 * SimtSharedFloats(sizes.depth, sizes.value_depth)};
  if (const char* obstacle = LaunchObstacle(config, device.limits())) return Decline(obstacle);
  problem.RequireOutput(0, problem.output().type);
  Program program("attention_params.h");
  Describe(problem, program);
  program.Type("Query", problem.input(0).type);
  program.Type("Key", problem.input(1).type);
  program.Type("Value", problem.input(2).type);
  TIERCEL_ASSIGN(const Function* function,
                 program.Compile(device, "attention_simt.cuh", "attention_simt"));
  return problem.NewKernel<BoundKernel<AttentionParams>>(
      function, config, FirstInputs(problem.input_count()), ParamsOf(problem, kSimtRows));
}

}  // namespace tiercel::cuda::kernels
