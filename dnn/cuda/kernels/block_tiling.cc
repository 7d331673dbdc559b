#include "dnn/cuda/kernels/block_tiling.h"

#include <algorithm>
#include <cmath>

#include "dnn/core/allocator.h"

namespace tiercel::cuda::kernels {
namespace {

constexpr int kRegisterFile = 65536;
constexpr int kMaxSums = 160;

int HaloPixels(const BlockWork& work) {
  return std::min(work.layout.halo_height(), work.y.input) *
         std::min(work.layout.halo_width(), work.x.input);
}

int SumsOf(const BlockLayout& layout) {
  return layout.tiling.row_pairs * Padded(layout.outputs, 16) / 2;
}

int RegistersOf(const BlockLayout& layout) {
  return Padded(SumsOf(layout) + 48 + 8 * std::min(Tiles(layout.inputs, 16), 4), 8);
}

bool IsSensible(const BlockWork& work) {
  const BlockLayout& layout = work.layout;
  const BlockTiling& t = layout.tiling;
  const int own_groups = Tiles(layout.groups(), t.cluster);
  return t.warps() >= 4 && t.warps() <= 16 && t.warps() % t.chunk_groups == 0 &&
         SumsOf(layout) <= kMaxSums &&
         RegistersOf(layout) * t.warps() * kWarpSize <= kRegisterFile &&
         t.cluster <= layout.groups() && t.chunk_groups < 2 * own_groups &&
         t.channel_warps <= 2 * t.chunk_groups &&
         t.width() < work.x.output + 8 * (t.warps_x + 1) / 2 + 4 &&
         (t.height() < 2 * work.y.output || t.height() <= 4);
}

double Microseconds(const BlockWork& work, const LaunchConfig& config) {
  const BlockLayout& layout = work.layout;
  const BlockTiling& t = layout.tiling;
  const double groups = Tiles(layout.groups(), t.cluster);
  const double input_tiles = Tiles(layout.inputs, 16);
  const double output_tiles = Tiles(layout.outputs, 16);
  const int pixel_tiles = Tiles(HaloPixels(work), 16);
  const double strips = t.warps_x * t.warps_y;
  const double expand = layout.expands() ? 20 + 6 * input_tiles : 8;
  const double filter = 30 + 5 * layout.y.Reach(t.row_pairs) * layout.x.count +
                        t.row_pairs * (2 * layout.y.count * layout.x.count + 2 * output_tiles) +
                        4 * output_tiles;
  const double weights = groups * layout.stage_bytes() / t.chunk_groups / 64;
  const double results = t.height() * t.width() * layout.outputs / 32.0 *
                         (2 * t.channel_warps + (t.cluster > 1 ? 8 : 3));
  const double busy = groups * (pixel_tiles * expand + 2 * strips * filter) / 2 + weights + results;
  const double serial =
      2000 + (t.cluster > 1 ? 1000 : 0) + 8 * results / t.warps() +
      layout.chunks() * (300 + 4 * expand * Tiles(pixel_tiles, t.warps() / t.chunk_groups) +
                         4 * filter * Tiles(2 * t.chunk_groups, t.channel_warps));
  const int64_t resident = std::min<int64_t>(
      (work.limits.opt_in_shared_bytes + 1024) / (config.dynamic_shared_bytes + 1024),
      kRegisterFile / (RegistersOf(layout) * config.block.x));
  const int usable = work.limits.multiprocessors * (t.cluster > 2 ? 15 : 16) / 16;
  const int64_t blocks = CeilDiv(config.grid.x * config.grid.y, usable);
  return std::hypot(blocks * busy, CeilDiv(blocks, resident) * serial) / 1750;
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

void ForEachBlockTiling(BlockWork work, FunctionRef<void(const BlockTiling&, double)> visit) {
  constexpr int kPowers[] = {1, 2, 4, 8};
  constexpr int kChunks[][2] = {{1, 1}, {2, 1}, {1, 2}, {2, 2}, {4, 2}, {2, 4}, {4, 4}, {8, 4}};
  for (const int row_pairs : {1, 2, 4}) {
    for (const int warps_x : {1, 2, 4}) {
      for (const int warps_y : kPowers) {
        for (const auto& [channel_warps, chunk_groups] : kChunks) {
          for (const int cluster : {1, 2, 3, 4, 6, 8}) {
            work.layout.tiling = {row_pairs,     warps_x,      warps_y,
                                  channel_warps, chunk_groups, cluster};
            if (!IsSensible(work)) continue;
            const LaunchConfig config = work.Launch();
            if (LaunchObstacle(config, work.limits) != nullptr) continue;
            visit(work.layout.tiling, Microseconds(work, config));
          }
        }
      }
    }
  }
}

std::optional<BlockTiling> ChooseBlockTiling(const BlockWork& work) {
  std::optional<BlockTiling> best;
  double least = INFINITY;
  ForEachBlockTiling(work, [&](const BlockTiling& tiling, double microseconds) {
    if (microseconds >= least) return;
    least = microseconds;
    best = tiling;
  });
  return best;
}

}  // namespace tiercel::cuda::kernels
