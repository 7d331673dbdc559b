#include "dnn/cuda/attention/few_queries.cuh"

#include <algorithm>
#include <bit>

#include "dnn/cuda/attention/step.h"
#include "dnn/cuda/jit/launch.h"

namespace tiercel::cuda::attention {
namespace {

constexpr int kMostQueries = 4;
constexpr int kMostBlockRows = 4;
constexpr int kClusterBlocks = 4;
// Below this many keys, a block is done before a second kernel would have started.
constexpr int kLeastSplitKeys = 512;

struct FewQueriesKernel final : Kernel {
  explicit FewQueriesKernel(const AttentionParams& attention) : params{attention, {}} {}

  Status Run(const RunArgs& args) override {
    CudaStream& stream = CudaStream::Of(args);
    const Addresses addresses = Resolve(FirstInputs(static_cast<int>(args.inputs.size())), args);
    params.split.parts = static_cast<float*>(args.workspace);
    TIERCEL_TRY(stream.LaunchEntry(*attend, config, addresses, params));
    if (params.split.count == 1) return {};
    return stream.LaunchEntry(*join, {.grid = {config.grid.x}, .block = {join_threads}}, addresses,
                              params);
  }

  FewQueriesParams params;
  LaunchConfig config;
  const Function* attend = nullptr;
  const Function* join = nullptr;
  int join_threads = 0;
};

// Heads share a block, and so their keys, only as far as that leaves enough blocks for the GPU.
// They are those of one query, so that all see the same keys.
int BlockRows(const AttentionStep& step) {
  int rows = std::min(kMostBlockRows, kQueryThreads / step.value_size);
  while (rows > 1 &&
         (step.group % rows != 0 || 2 * step.Blocks(rows) < step.limits().multiprocessors))
    --rows;
  return rows;
}

}  // namespace

// For decoding. It reads the KV cache in whatever type that is kept in.
Prepared PrepareFewQueries(Problem& problem) {
  if (problem.input(0).shape[1] > kMostQueries) return Decline("more than 4 queries");
  if (const char* reason = AttentionStep::WhyUnsupported(problem)) return Decline(reason);
  const AttentionStep step(problem);
  auto& device = problem.device<CudaDevice>();
  const DType type = problem.ComputeType(0);
  // Few blocks take less time than patching the nodes of another kernel would on each token.
  if (step.Blocks(1) > step.limits().multiprocessors && IsHalfWidth(type) &&
      problem.input(1).type == type && problem.input(2).type == type &&
      kMmaFamily.Serves(device.capability())) {
    return Decline("enough heads to make the tensor-core kernel faster");
  }
  for (const int head_size : {step.head_size, step.value_size}) {
    if (head_size == 0 || head_size % kLaneElements != 0 || head_size > kLaneElements * kWarpSize)
      return Decline("an unsupported head size");
  }
  if (step.keys == 0) return Decline("no keys");
  for (int i = 0; i < 3; ++i) {
    if (!HasAlignedRows(problem.inputs()[i], 16)) problem.RequireInput(i);
  }
  problem.RequireOutput(0, problem.output().type);

  const int rows = BlockRows(step);
  const int64_t blocks = step.Blocks(rows);
  const auto splits = static_cast<int>(std::clamp<int64_t>(step.limits().multiprocessors / blocks,
                                                           1, CeilDiv(step.keys, kLeastSplitKeys)));
  const bool spreads = device.capability() >= 90 &&
                       kClusterBlocks <= step.limits().max_cluster_blocks &&
                       blocks * kClusterBlocks <= step.limits().multiprocessors;
  const int cluster = spreads ? kClusterBlocks : 1;
  const LaunchConfig config = {.grid = {blocks, splits, cluster},
                               .block = {kQueryThreads / cluster},
                               .cluster = {1, 1, cluster}};
  if (const char* reason = WhyLaunchUnsupported(config, step.limits())) return Decline(reason);

  KernelBuilder builder;
  builder.Include("attention/params.h");
  step.Describe(builder);
  const auto lanes =
      static_cast<unsigned>(std::max(step.head_size, step.value_size) / kLaneElements);
  builder.Type("Query", problem.input(0).type);
  builder.Type("Key", problem.input(1).type);
  builder.Type("Value", problem.input(2).type);
  builder.Constant("kRows", rows);
  builder.Constant("kLanes", std::bit_ceil(lanes));
  builder.Constant("kCluster", cluster);
  Prepared prepared = problem.NewKernel<FewQueriesKernel>(step.Params(rows));
  if (prepared.kernel == nullptr) return prepared;
  auto& kernel = *static_cast<FewQueriesKernel*>(prepared.kernel);
  kernel.params.split = {nullptr, CeilDiv(step.keys, splits), splits};
  kernel.config = config;
  TIERCEL_ASSIGN(kernel.attend,
                 builder.Compile(device, "attention/few_queries.cuh", "few_queries"));
  if (splits == 1) return prepared;
  TIERCEL_ASSIGN(kernel.join, device.functions().Compile(builder, "join_keys"));
  kernel.join_threads = rows * step.value_size;
  prepared.workspace_bytes = blocks * splits * rows * (step.value_size + 2) * sizeof(float);
  return prepared;
}

}  // namespace tiercel::cuda::attention
