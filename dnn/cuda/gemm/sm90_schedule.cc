#include "dnn/cuda/gemm/sm90_schedule.h"

#include <algorithm>
#include <cstdio>
#include <initializer_list>

#include "dnn/cuda/gemm/sm90_quantized_params.h"

namespace tiercel::cuda::gemm {
namespace {

#define TIERCEL_TILE_ENTRY(rows, columns, groups, consumers) {rows, columns, groups, consumers},
constexpr GemmTile kCoreTiles[] = {TIERCEL_HOPPER_CORE_TILES(TIERCEL_TILE_ENTRY)};
constexpr GemmTile kTiles[] = {TIERCEL_HOPPER_CORE_TILES(TIERCEL_TILE_ENTRY)
                                   TIERCEL_HOPPER_EXTRA_TILES(TIERCEL_TILE_ENTRY)};
constexpr GemmTile kByteTiles[] = {TIERCEL_HOPPER_BYTE_TILES(TIERCEL_TILE_ENTRY)};
constexpr GemmTile kFloat8Tiles[] = {TIERCEL_HOPPER_FLOAT8_TILES(TIERCEL_TILE_ENTRY)};
#define TIERCEL_TWO_PART_ENTRY(...) {__VA_ARGS__, 2},
constexpr GemmTile kFloat32Tiles[] = {TIERCEL_HOPPER_FLOAT32_TILES(TIERCEL_TWO_PART_ENTRY)};

// The driver keeps this much of an SM's shared memory for each block.
constexpr int kReservedSharedBytes = 1024;
// Limits of an im2col tensor map of rank 4.
constexpr int kMaxPatchPixels = 1024;
constexpr int kMaxCornerOffset = 127;
constexpr int kMaxTraversalStride = 8;
constexpr int kMaxCornerOffsetOfRank5 = 15;
// Row numbers and the counts of a block's loads stay below 2^31, with a margin for the last tiles.
constexpr int64_t kMaxIndex = (int64_t{1} << 31) - (1 << 16);
// With one stage in use and one held, it takes a third for any load to be in flight.
constexpr int kFewestStages = 3;
constexpr int kAmpleStages = 4;
// A patch is held for only one of its blocks longer than it is used.
constexpr int kFewestPatches = 2;

// In a patch, the zeros before one line or image also serve as those after the one before it.
int PatchExtent(const ConvAxis& axis) {
  return axis.input + std::max(axis.pad_begin, axis.pad_end);
}
bool AdmitsPatch(const ConvAxis& axis) {
  return axis.stride == 1 && axis.output() <= PatchExtent(axis);
}
bool AdmitsPatch(const GemmShape& shape, Patch patch) {
  if (patch == Patch::kNone) return true;
  return AdmitsPatch(shape.x) &&
         (patch == Patch::kLine ? shape.x.kernel > 1 : shape.y.kernel > 1 && AdmitsPatch(shape.y));
}

bool DivideWork(const GemmShape& shape, const Machine& machine, GemmPlan& plan) {
  const GemmSchedule& schedule = plan.schedule;
  const GemmTile& tile = schedule.tile;
  const bool holds_x = schedule.patch != Patch::kNone;
  const bool holds_y = schedule.patch == Patch::kPlane;
  plan.grid_width = holds_x ? PatchExtent(shape.x) : shape.x.output();
  plan.grid_height = holds_y ? PatchExtent(shape.y) : shape.y.output();
  const int64_t lines = (shape.planes() - 1) * plan.grid_height + shape.y.output();
  const int64_t rows = (lines - 1) * plan.grid_width + shape.x.output();
  const int64_t halo =
      (holds_y ? int64_t{shape.y.reach()} * plan.grid_width : 0) + (holds_x ? shape.x.reach() : 0);
  if (rows > kMaxIndex || tile.rows + halo > kMaxPatchPixels) return false;
  plan.rows = static_cast<int>(rows);
  plan.stage_rows = tile.rows + static_cast<int>(halo);
  plan.blocks_per_step = (holds_y ? shape.y.kernel : 1) * (holds_x ? shape.x.kernel : 1);
  plan.steps = shape.channel_blocks() * (shape.taps() / plan.blocks_per_step);
  plan.half_rows = shape.has_half_rows() &&
                   (IsByte(shape.type) ||
                    (IsHalfWidth(shape.type) && SkipsHalfRows(tile.row_blocks(), tile.columns)));

  const int row_tiles = CeilDiv(plan.rows, tile.rows);
  const int column_tiles = shape.groups * CeilDiv(shape.columns, tile.columns);
  const int across = plan.cluster_for(ClusterMode::kShareActivations);
  const int down = plan.cluster_for(ClusterMode::kShareWeights);
  const int splits = plan.cluster_for(ClusterMode::kSplitK);
  const bool must_stage = shape.has_residual && IsQuantized(shape.type);
  if (shape.plain_residual && (must_stage || tile.can_stage_residual()) && !holds_x &&
      splits == 1 && shape.groups == 1) {
    plan.residual_boxes = CeilDiv(tile.columns * shape.residual_bytes, kRowBytes);
  }
  if (must_stage && plan.residual_boxes == 0) return false;
  plan.column_floats = IsQuantized(shape.type) ? 2 : 1;
  if (across > 1 && shape.groups > 1) return false;
  if (column_tiles % across != 0 || row_tiles < down || plan.steps < splits) return false;
  plan.row_units = CeilDiv(row_tiles, down);
  plan.column_units = column_tiles / across;
  const int units = plan.row_units * plan.column_units;
  plan.clusters = std::min(units, machine.multiprocessors * schedule.resident / schedule.cluster);
  if (plan.clusters == 0) return false;
  plan.rounds = CeilDiv(units, plan.clusters);
  // Partial sums have one buffer. And SMs come in groups that only pairs are sure to fill, so some
  // of a full grid of larger clusters would start only when others have ended.
  if (plan.rounds > 1 && (splits > 1 || schedule.cluster > 2)) return false;
  return plan.rounds >= tile.consumers;
}

// Keeps the weights in their ring for good, if a block can stay in one column of tiles.
bool KeepWeights(int capacity, GemmPlan& plan) {
  const int blocks = plan.steps * plan.blocks_per_step;
  const int clusters = plan.clusters / plan.column_units * plan.column_units;
  if (plan.rounds == 1 || blocks > kMaxStages ||
      plan.schedule.cluster_mode == ClusterMode::kShareWeights ||
      int64_t{clusters} * plan.rounds < plan.row_units * plan.column_units) {
    return false;
  }
  const int stages =
      (capacity - blocks * plan.weight_stage_bytes()) / plan.activation_stage_bytes();
  if (stages < (plan.schedule.patch != Patch::kNone ? kFewestPatches : kAmpleStages)) return false;
  plan.clusters = clusters;
  plan.weights_stay = true;
  plan.weight_stages = blocks;
  plan.activation_stages =
      std::min({stages, plan.rounds * (plan.steps + plan.residual_boxes), kMaxStages});
  return true;
}

// Divides what is left of `budget` between the rings, if that gives them enough stages.
bool SizeRings(int budget, GemmPlan& plan) {
  plan.activation_stages = plan.weight_stages = 0;
  const int capacity = budget - plan.shared_bytes();
  if (KeepWeights(capacity, plan)) return true;
  const int activation_bytes = plan.activation_stage_bytes();
  const int weight_bytes = plan.weight_stage_bytes();
  const int loads = plan.rounds * CeilDiv(plan.steps, plan.cluster_for(ClusterMode::kSplitK));
  const int most_activations = std::min(loads + plan.rounds * plan.residual_boxes, kMaxStages);
  const int most_weights = std::min(loads * plan.blocks_per_step, kMaxStages);
  const int whole_steps = capacity / (activation_bytes + plan.blocks_per_step * weight_bytes);
  const Patch patch = plan.schedule.patch;
  int activations =
      std::min(most_activations,
               patch == Patch::kPlane
                   ? kFewestPatches
                   : std::max(patch == Patch::kLine ? kFewestPatches : kFewestStages, whole_steps));
  // A small tile loads its weights while the previous kernel runs, so the shared memory is worth
  // more to them.
  if (plan.rounds == 1 && plan.schedule.tile.groups == 1)
    activations = std::min(activations, kAmpleStages);
  plan.weight_stages =
      std::min(most_weights, (capacity - activations * activation_bytes) / weight_bytes);
  plan.activation_stages =
      std::min(most_activations, (capacity - plan.weight_stages * weight_bytes) / activation_bytes);
  return plan.weight_stages >= std::min(most_weights, kFewestStages);
}

bool DivideSharedMemory(const Machine& machine, GemmPlan& plan) {
  const int budget =
      (machine.shared_bytes + kReservedSharedBytes) / plan.schedule.resident - kReservedSharedBytes;
  // One consumer waits for all of its residual while it still holds its last step.
  return SizeRings(budget, plan) &&
         (plan.schedule.tile.consumers == 1 || plan.activation_stages > plan.residual_boxes);
}

const char* WhyAxisUnsupported(const ConvAxis& axis, bool has_depth) {
  if (axis.stride > kMaxTraversalStride) return "a stride above 8";
  const int widest = std::max({axis.pad_begin, axis.pad_end, axis.reach()});
  if (widest > kMaxCornerOffset) return "a window or padding wider than 127";
  if (has_depth && widest > kMaxCornerOffsetOfRank5) {
    return "a window or padding wider than 15, with groups or three spatial dimensions";
  }
  return nullptr;
}

}  // namespace

std::array<char, 32> NameOf(const GemmSchedule& schedule) {
  static constexpr const char* kClusterMode[] = {"alone", "split", "across", "down"};
  static constexpr const char* kPatch[] = {"rows", "line", "patch"};
  std::array<char, 32> name = {};
  std::snprintf(name.data(), name.size(), "%dx%dx%d/%s%d/%s/%d", schedule.tile.rows,
                schedule.tile.columns, schedule.tile.consumers,
                kClusterMode[static_cast<int>(schedule.cluster_mode)], schedule.cluster,
                kPatch[static_cast<int>(schedule.patch)], schedule.resident);
  return name;
}

int Machine::BlocksOf(int bytes) const {
  return (shared_bytes + kReservedSharedBytes) / (bytes + kReservedSharedBytes);
}

std::span<const GemmTile> TilesFor(DType type) {
  if (IsByte(type)) return kByteTiles;
  if (IsFloat8(type)) return kFloat8Tiles;
  if (type == DType::kFloat32) return kFloat32Tiles;
  return std::span(kTiles).first(type == DType::kFloat16 ? std::size(kTiles)
                                                         : std::size(kCoreTiles));
}

bool IsCore(const GemmTile& tile) { return std::ranges::count(kCoreTiles, tile) > 0; }

int GemmPlan::partial_bytes() const {
  if (schedule.cluster_mode != ClusterMode::kSplitK) return 0;
  const int pieces = schedule.tile.chunks() * schedule.tile.warps_per_consumer();
  return RoundUp(pieces, schedule.cluster) * kPartialBytes;
}

int GemmPlan::bias_bytes() const {
  return schedule.tile.consumer_warps() * schedule.tile.columns * column_floats * 4;
}

int GemmPlan::shared_bytes() const {
  return activation_stages * activation_stage_bytes() + weight_stages * weight_stage_bytes() +
         partial_bytes() + bias_bytes() +
         (schedule.tile.parts > 1 ? kFloat32BarrierBytes : kBarrierBytes);
}

const char* WhyGemmUnsupported(const GemmShape& shape) {
  return WhyGemmUnsupported(shape, shape.channels);
}

const char* WhyGemmUnsupported(const GemmShape& shape, int64_t row_stride) {
  if ((shape.groups > 1 ? shape.channels : row_stride) * SizeOf(shape.type) % 16 != 0)
    return "rows that are not a multiple of 16 bytes";
  for (const ConvAxis& axis : {shape.z, shape.y, shape.x}) {
    if (const char* reason = WhyAxisUnsupported(axis, shape.has_depth())) return reason;
  }
  // Counted for the smallest tile, on the padded grid.
  const double tiles =
      (static_cast<double>(shape.planes()) * (shape.y.input + shape.y.pad_begin + shape.y.pad_end) *
           (shape.x.input + shape.x.pad_begin + shape.x.pad_end) / kBlockRows +
       1) *
      shape.groups * CeilDiv(shape.columns, kChunkColumns);
  if (shape.rows() * shape.groups > kMaxIndex ||
      tiles * (1.0 * shape.channel_blocks() * shape.taps() + shape.plain_residual) > kMaxIndex) {
    return "a tensor too large for the kernel's indices";
  }
  return nullptr;
}

void ForEachSchedule(DType type, FunctionRef<void(const GemmSchedule&)> visit) {
  struct Cluster {
    ClusterMode cluster_mode;
    int size;
  };
  static constexpr Cluster kClusters[] = {
      {ClusterMode::kNone, 1},
      {ClusterMode::kSplitK, 2},
      {ClusterMode::kSplitK, 3},
      {ClusterMode::kSplitK, 4},
      {ClusterMode::kSplitK, 6},
      {ClusterMode::kSplitK, 8},
      {ClusterMode::kShareActivations, 2},
      {ClusterMode::kShareActivations, 4},
      {ClusterMode::kShareWeights, 2},
  };
  for (const GemmTile& tile : TilesFor(type)) {
    for (const auto [cluster_mode, size] : kClusters) {
      if (cluster_mode == ClusterMode::kSplitK && (!tile.can_split() || IsQuantized(type)))
        continue;
      // Two consumers need several tiles for each block, which these clusters do not allow.
      if (tile.consumers > 1 && size > 2) continue;
      for (const Patch patch : {Patch::kNone, Patch::kLine, Patch::kPlane}) {
        if (patch != Patch::kNone &&
            (cluster_mode == ClusterMode::kShareActivations || IsFloat8(type)))
          continue;
        for (int resident = 1; resident <= tile.max_resident(); ++resident) {
          visit({tile, cluster_mode, size, patch, resident});
        }
      }
    }
  }
}

std::optional<GemmPlan> MakePlan(const GemmShape& shape, const Machine& machine,
                                 const GemmSchedule& schedule) {
  if (schedule.cluster > machine.max_cluster_blocks) return std::nullopt;
  const int narrowest = TilesFor(shape.type)[0].columns;
  if (schedule.tile.columns > std::max(RoundUp(shape.columns, kChunkColumns), narrowest)) {
    return std::nullopt;
  }
  if (!AdmitsPatch(shape, schedule.patch)) return std::nullopt;
  GemmPlan plan = {.schedule = schedule};
  if (!DivideWork(shape, machine, plan) || !DivideSharedMemory(machine, plan)) {
    return std::nullopt;
  }
  return plan;
}

void ForEachPlan(const GemmShape& shape, const Machine& machine,
                 FunctionRef<void(const GemmPlan&)> visit) {
  ForEachSchedule(shape.type, [&](const GemmSchedule& schedule) {
    // The tall, narrow tile is for layers that no wider one suits. The cost model overrates it.
    if (schedule.tile.rows > 4 * schedule.tile.columns && shape.columns > schedule.tile.columns)
      return;
    if (const std::optional<GemmPlan> plan = MakePlan(shape, machine, schedule)) visit(*plan);
  });
}

}  // namespace tiercel::cuda::gemm
