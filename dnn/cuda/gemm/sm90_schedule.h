#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "dnn/core/function_ref.h"
#include "dnn/cuda/gemm/sm90_shape.h"
#include "dnn/cuda/gemm/sm90_tiles.h"

// The ways in which the GEMM kernel can run a shape. Nothing here needs a GPU.

namespace tiercel::cuda::gemm {

struct Machine {
  // How many blocks of that size fit an SM's shared memory.
  int BlocksOf(int bytes) const;

  int multiprocessors = 0;
  int shared_bytes = 0;  // The most that one block may have.
  int max_cluster_blocks = 1;
};

// The tiles that are compiled for activations of that type.
std::span<const GemmTile> TilesFor(DType type);
bool IsCore(const GemmTile& tile);

// What the blocks of a cluster do together.
enum class ClusterMode : uint8_t { kNone, kSplitK, kShareActivations, kShareWeights };

// A patch is a tile's pixels with their halo, loaded once for several taps, along axes of stride 1.
// The rows then run over the padded image, and those in the padding are wasted. A plane's halo is
// whole lines, so wide images do better with a patch for each line of the window.
enum class Patch : uint8_t { kNone, kLine, kPlane };

struct GemmSchedule {
  GemmTile tile = {};
  ClusterMode cluster_mode = ClusterMode::kNone;
  int cluster = 1;
  Patch patch = Patch::kNone;
  // A block takes at most this fraction of an SM's shared memory. The rest goes to other blocks, of
  // this kernel or of the next, which can then fetch its weights early.
  int resident = 1;
};

// Such as 128x64x2/split4/patch/2: the tile and its consumers, the cluster, and the blocks an SM
// holds.
std::array<char, 32> NameOf(const GemmSchedule& schedule);

// Calls `visit` with each schedule that suits some shape.
void ForEachSchedule(DType type, FunctionRef<void(const GemmSchedule&)> visit);

// A schedule worked out for one shape.
struct GemmPlan {
  int blocks() const { return clusters * schedule.cluster; }
  int cluster_for(ClusterMode cluster_mode) const {
    return schedule.cluster_mode == cluster_mode ? schedule.cluster : 1;
  }
  int activation_stage_bytes() const { return RoundUp(stage_rows * kRowBytes, 1024); }
  int weight_load_bytes() const { return schedule.tile.columns * kRowBytes; }
  int weight_stage_bytes() const { return weight_load_bytes() * schedule.tile.parts; }
  int partial_bytes() const;
  int bias_bytes() const;
  int shared_bytes() const;

  GemmSchedule schedule;
  // See PixelGrid and GemmParams.
  int grid_width = 0;
  int grid_height = 0;
  int rows = 0;
  int row_units = 0;
  int column_units = 0;
  int clusters = 0;
  int rounds = 0;  // The most tiles that one block computes.
  int steps = 0;
  int blocks_per_step = 1;
  bool half_rows = false;
  int residual_boxes = 0;
  int column_floats = 1;  // A bias, and for 8-bit operands a scale.
  int stage_rows = 0;
  int activation_stages = 0;
  int weight_stages = 0;
  bool weights_stay = false;
};

// What keeps the kernel from running the shape, as a literal fit for Decline; or null.
const char* WhyGemmUnsupported(const GemmShape& shape);
// The same for an input whose rows are that many elements apart.
const char* WhyGemmUnsupported(const GemmShape& shape, int64_t row_stride);

// Nothing if the schedule does not suit the shape, which the kernel must support.
std::optional<GemmPlan> MakePlan(const GemmShape& shape, const Machine& machine,
                                 const GemmSchedule& schedule);

// Calls `visit` with each plan worth considering: at least one, for a supported shape.
void ForEachPlan(const GemmShape& shape, const Machine& machine,
                 FunctionRef<void(const GemmPlan&)> visit);

}  // namespace tiercel::cuda::gemm
