#include "dnn/cuda/conv/mobile_block.h"

#include "dnn/cuda/conv/mobile_block_steps.h"

namespace tiercel::cuda::conv {

Prepared PrepareBlockWith(std::span<Problem> members,
                          FunctionRef<std::optional<BlockTiling>(const BlockWork&)> choose) {
  if (members.size() != 2 && members.size() != 3)
    return Decline("a group of other than two or three steps");
  BlockSteps steps;
  if (const char* reason = steps.Read(members)) return Decline(reason);
  const std::optional<BlockTiling> tiling = choose(steps.work);
  if (!tiling) return Decline("too many channels for shared memory and registers");
  steps.work.layout.tiling = *tiling;
  return steps.NewKernel(steps.work.Launch(), "conv/mobile_block.cuh", "mobile_block");
}

Prepared PrepareDepthwiseMma(Problem& problem) {
  if (problem.op<ConvOp>().groups == 1) return Decline("a convolution that is not depthwise");
  BlockSteps steps;
  if (const char* reason = steps.Read({&problem, 1})) return Decline(reason);
  BlockWork& work = steps.work;
  // These use each pixel so few times that the SIMT kernel, which stages none, is faster.
  if (work.layout.y.count * work.layout.x.count <=
      4 * work.layout.y.stride * work.layout.x.stride) {
    return Decline("a filter too small for its stride");
  }
  work.layout.tiling = FilterTiling(work);
  LaunchConfig config = work.Launch();
  config.grid.z = work.layout.chunks();
  return steps.NewKernel(config, "conv/depthwise_mma.cuh", "depthwise_filter");
}

Prepared PrepareBlock(std::span<Problem> members) {
  return PrepareBlockWith(members, [&](const BlockWork& work) -> std::optional<BlockTiling> {
    const BlockTilings tilings = BestBlockTilings(work);
    if (tilings.empty()) return std::nullopt;
    uint64_t key = work.images;
    const auto mix = [&](std::initializer_list<int> sizes) {
      for (const int size : sizes) key = key * 0x9e3779b97f4a7c15 + size;
    };
    const BlockLayout& l = work.layout;
    mix({work.y.input, work.x.input, l.inputs, l.wide, l.outputs, l.y.Reach(2), l.x.Reach(2)});
    for (const BlockTiling& t : tilings) {
      mix({t.row_pairs, t.warps_x, t.warps_y, t.channel_warps, t.chunk_groups, t.cluster});
    }
    return tilings[members[0].device<CudaDevice>().tuning().Choose(key, tilings.size())];
  });
}

}  // namespace tiercel::cuda::conv
