#pragma once

#include <cstdint>

#include "dnn/cuda/gemm/sm90_tiles.h"

// What the host passes to the kernels. Shared by host and device code.

namespace tiercel::cuda::gemm {

// The activations, grouped by the code that computes them.
enum class ActivationKind : uint8_t {
  kIdentity,
  kRelu,
  kClamp,
  kLeakyRelu,
  kGelu,
  kHardSwish,
  kLogistic,
};

enum class ResidualPlace : uint8_t { kNone, kBeforeActivation, kAfterActivation };

struct EpilogueParams {
  void* output = nullptr;          // Rows of `columns` elements.
  const float* bias = nullptr;     // Never null, even if there are no `bias_columns`.
  const void* residual = nullptr;  // Needs `columns` to be a multiple of 8.
  Divisor residual_rows;           // The residual repeats after so many rows.
  // The distances between rows, in elements: `columns`, or a multiple of 16 bytes.
  int output_pitch = 0;
  int residual_pitch = 0;
  int columns = 0;
  int bias_columns = 0;
  float scale = 1;
  // kClamp: min(max(x, low), high).
  float low = 0;
  float high = 0;
  // kLeakyRelu: x < 0 ? linear * x : x.
  // kLogistic: (height == 0 ? x : height) / (1 + 2^(linear * x + cubic * x^3)) + offset.
  float linear = 0;
  float cubic = 0;
  float height = 0;
  float offset = 0;
  ActivationKind activation = ActivationKind::kIdentity;
  ResidualPlace residual_place = ResidualPlace::kNone;
  bool float_output = false;
  bool packed_output = false;  // 16-bit, in rows of a multiple of 16 bytes. kRelu needs it.
};

inline constexpr int kMaxStages = 32;
// A full and an empty barrier for each stage of two rings, one for the partial sums, and an idle
// one.
inline constexpr int kBarrierBytes = (4 * kMaxStages + 2) * 8;
// With float32, a full barrier for the low parts of each stage of weights follows them.
inline constexpr int kFloat32BarrierBytes = 6 * kMaxStages * 8;
// One warp's share of a chunk, as partial sums.
inline constexpr int kPartialBytes = kWarpSize * kChunkValues * 4;

// The steps, of 128 along K each, that the float8 tensor cores accumulate by themselves.
inline constexpr int kFloat8Stretch = 8;

// A ring of buffers in shared memory that one producer warp fills.
struct RingParams {
  int offset = 0;
  int stage_bytes = 0;  // A multiple of 1024, the period of the swizzle.
  int load_bytes = 0;   // What arrives in a stage.
  Divisor stages;
  // The blocks of a cluster that need the same data. Each loads a slice and multicasts it.
  int sharers = 1;
  int slice_bytes = 0;
};

// How the rows of the GEMM map to the pixels of a convolution. Row p is position (image, y, x) of a
// grid that may be larger than the output; the rows outside the output are dropped.
struct PixelGrid {
  Divisor width;
  Divisor height;
  int output_width = 0;
  int output_height = 0;
  int stride_x = 1;
  int stride_y = 1;
  int pad_x = 0;
  int pad_y = 0;
  int dilation_x = 1;
  int dilation_y = 1;
  Divisor kernel_width;
  Divisor kernel_height;
};

// The third spatial axis, for which TMA needs a map of rank 5. A PixelGrid's images are then the
// output's planes.
struct DepthAxis {
  Divisor planes;
  int16_t stride = 1;
  int16_t pad = 0;
  int16_t dilation = 1;
  int16_t reach = 0;  // How far the last tap lies from the first.
};

// The groups of a convolution, each of which has whole tiles of columns to itself. The tensor map
// takes them as images and the real images as planes, so TMA reads nothing of another group. The
// epilogue sees each group of each pixel as a row.
struct ColumnGroups {
  int count = 1;
  Divisor tiled_columns;  // Of one group's tiles together.
};

struct GemmParams {
  TensorMap activations = {};
  TensorMap residual = {};
  const char* weights = nullptr;  // See sm90_packing.h.
  int64_t weight_block_bytes = 0;
  EpilogueParams epilogue;

  int rows = 0;
  bool im2col = false;
  bool has_depth = false;
  bool half_rows = false;  // The second half of each row is zeros, which some tiles skip.
  bool backward = false;   // Take the units from the last to the first.
  PixelGrid grid;          // Its kernel's height is 1 where a patch holds all the lines.

  // A step is one stage of activations, and meets `blocks_per_step` stages of weights: one, or the
  // taps of a line or a plane where the stage is a patch with its halo.
  int steps = 0;
  int blocks_per_step = 1;
  // If not 0, a tile's residual follows its steps through their ring, in boxes of 128 bytes. Loads
  // straight to registers stall once a few kilobytes are in flight.
  int residual_boxes = 0;
  int16_t box_columns = 0;
  bool weights_stay = false;  // Their ring holds all that this block ever needs.
  Divisor steps_per_channel_block;
  Divisor splits;  // The blocks of a cluster that divide the steps.

  // A unit is the tiles that one cluster computes at once. Units are numbered row by row within
  // panels, whose weights stay in L2.
  int units = 0;
  Divisor clusters;
  Divisor panel_units;
  Divisor panel_width;

  RingParams activation_ring;
  RingParams weight_ring;
  int partials_offset = 0;
  int bias_offset = 0;
  int barrier_offset = 0;

  // Read only if it has depth. Each line of parameters that a short kernel reads delays it.
  DepthAxis depth;
  ColumnGroups groups;
};

}  // namespace tiercel::cuda::gemm
