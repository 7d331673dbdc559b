#include "dnn/cuda/conv/mobile_block_tiling.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "dnn/core/allocator.h"

namespace tiercel::cuda::conv {
namespace {

constexpr int kRegisterFile = 65536;
constexpr int kMaxAccumulators = 160;

int HaloPixels(const BlockWork& work) {
  return std::min(work.layout.halo_height(), work.y.input) *
         std::min(work.layout.halo_width(), work.x.input);
}

int AccumulatorsOf(const BlockLayout& layout) {
  return layout.tiling.row_pairs * Padded(layout.outputs, 16) / 2;
}

int RegistersOf(const BlockLayout& layout) {
  return Padded(AccumulatorsOf(layout) + 48 + 8 * std::min(Tiles(layout.inputs, 16), 4), 8);
}

bool IsSensible(const BlockWork& work) {
  const BlockLayout& layout = work.layout;
  const BlockTiling& t = layout.tiling;
  const int own_groups = Tiles(layout.groups(), t.cluster);
  const bool fits = AccumulatorsOf(layout) <= kMaxAccumulators &&
                    RegistersOf(layout) * t.warps() * kWarpSize <= kRegisterFile;
  const bool channels_suffice = t.cluster <= layout.groups() && t.chunk_groups < 2 * own_groups;
  const bool pixels_suffice =
      t.width() < std::max(2 * work.x.output, 9) && t.height() < std::max(2 * work.y.output, 5);
  return t.warps() >= 4 && t.warps() <= 16 && t.warps() % t.chunk_groups == 0 && fits &&
         channels_suffice && pixels_suffice;
}

// Each block keeps its multiprocessor busy for some time, and each wave of blocks adds a latency.
// The nanoseconds are a least-squares fit to the benchmark's sweeps on an H100.
double Microseconds(const BlockWork& work, const LaunchConfig& config) {
  const BlockLayout& layout = work.layout;
  const BlockTiling& t = layout.tiling;
  const bool clustered = t.cluster > 1;
  const int input_tiles = Tiles(layout.inputs, 16);
  const int output_tiles = Tiles(layout.outputs, 16);
  const int pixel_tiles = Tiles(HaloPixels(work), 16);
  const int filter_loads = layout.y.Reach(t.row_pairs) * layout.x.count;
  const double results = t.height() * t.width() * output_tiles;
  const double group = pixel_tiles * (layout.expands() ? 7.5 + 2.1 * input_tiles : 39) +
                       7.7 * t.warps_x * t.warps_y * filter_loads +
                       4.8 * layout.stage_bytes() / t.chunk_groups / 1024;
  const double busy = 19 * t.warps() + Tiles(layout.groups(), t.cluster) * group +
                      results * (0.48 * t.channel_warps + (clustered ? 1.9 : 0));
  const double chunk =
      600 + 9.6 * Tiles(pixel_tiles, t.warps() / t.chunk_groups) * (2 + input_tiles) +
      4.7 * Tiles(2 * t.chunk_groups, t.channel_warps) * (filter_loads + output_tiles);
  const double latency =
      (clustered ? 730 : 0) + layout.chunks() * chunk + 15 * results / t.warps() / t.cluster;
  const int64_t resident = std::min<int64_t>(
      (work.limits.opt_in_shared_bytes + 1024) / (config.dynamic_shared_bytes + 1024),
      kRegisterFile / (RegistersOf(layout) * config.block.x));
  const int usable = work.limits.multiprocessors * (t.cluster > 2 ? 15 : 16) / 16;
  const int64_t blocks = CeilDiv(config.grid.x * config.grid.y, usable);
  return (blocks * busy + CeilDiv(blocks, resident) * latency) / 1000;
}

}  // namespace

LaunchConfig BlockWork::Launch() const {
  const BlockTiling& t = layout.tiling;
  const int64_t tiles = int64_t{Tiles(y.output, t.height())} * Tiles(x.output, t.width());
  return {.grid = {tiles * t.cluster, images},
          .block = {t.warps() * kWarpSize},
          .cluster = {t.cluster},
          .dynamic_shared_bytes = layout.bytes(HaloPixels(*this))};
}

BlockTiling FilterTiling(const BlockWork& work) {
  // Tall strips share more loads between rows, once there are enough of them to fill the GPU.
  const double tall_strips = static_cast<double>(work.images) * Tiles(work.y.output, 8) *
                             Tiles(work.x.output, 8) * Tiles(work.layout.wide, 16);
  const double fill = tall_strips / work.limits.multiprocessors;
  int row_pairs = fill < 2 ? 1 : fill < 4 || work.layout.y.stride > 1 ? 2 : 4;
  while (row_pairs > 1 && row_pairs >= work.y.output) row_pairs /= 2;
  // Four warps, so that other blocks compute while one waits for its pixels.
  const int warps_x = work.x.output > 8 && row_pairs == 4 ? 2 : 1;
  const int warps_y = work.y.output > 2 * row_pairs ? 2 / warps_x : 1;
  const int groups = warps_x * warps_y == 1 ? 2 : 1;
  return {row_pairs, warps_x, warps_y, 2 * groups, groups, 1};
}

BlockTilings BestBlockTilings(BlockWork work) {
  // Each tiling is another kernel to compile, so similar batch sizes get the same one.
  work.images = std::min<int64_t>(std::bit_ceil(static_cast<uint64_t>(work.images)), 128);
  BlockTilings best;
  double estimates[kMaxBlockTilings + 1];
  const auto consider = [&](const BlockTiling& tiling) {
    work.layout.tiling = tiling;
    if (!IsSensible(work)) return;
    const LaunchConfig config = work.Launch();
    if (WhyLaunchUnsupported(config, work.limits) != nullptr) return;
    int place = best.size();
    estimates[place] = Microseconds(work, config);
    best.push_back(tiling);
    for (; place > 0 && estimates[place] < estimates[place - 1]; --place) {
      std::swap(estimates[place], estimates[place - 1]);
      std::swap(best[place], best[place - 1]);
    }
    if (best.size() > kMaxBlockTilings) best.pop_back();
  };
  constexpr int kChunks[][2] = {{1, 1}, {2, 1}, {1, 2}, {2, 2}, {4, 2}, {2, 4}, {4, 4}, {8, 4}};
  for (const int row_pairs : {1, 2, 4}) {
    for (const int warps_x : {1, 2, 4}) {
      for (const int warps_y : {1, 2, 4, 8}) {
        for (const auto& [channel_warps, chunk_groups] : kChunks) {
          for (const int cluster : {1, 2, 3, 4, 6, 8}) {
            consider({row_pairs, warps_x, warps_y, channel_warps, chunk_groups, cluster});
          }
        }
      }
    }
  }
  return best;
}

}  // namespace tiercel::cuda::conv
