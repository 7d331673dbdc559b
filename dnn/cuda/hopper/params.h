#pragma once

#include <cstdint>

#include "dnn/cuda/hopper/tiles.h"

// What the host passes to the kernels. Shared by host and device code.

namespace tiercel::cuda::hopper {

// Divides numbers below 2^31 by a multiplication and a shift.
struct Divisor {
  constexpr Divisor() = default;
  constexpr explicit Divisor(int64_t divisor) : value(static_cast<int>(divisor)) {
    while ((int64_t{1} << shift) < divisor) ++shift;
    multiplier = static_cast<uint32_t>((((int64_t{1} << shift) - divisor) << 32) / divisor + 1);
  }
  constexpr int Quotient(int dividend) const {
    const auto bits = static_cast<uint32_t>(dividend);
    return static_cast<int>((static_cast<uint32_t>(uint64_t{bits} * multiplier >> 32) + bits) >>
                            shift);
  }
  constexpr int Remainder(int dividend) const { return dividend - Quotient(dividend) * value; }

  int value = 1;
  uint32_t multiplier = 1;
  int shift = 0;
};

// The activations, grouped by the code that computes them.
enum class Curve : uint8_t { kIdentity, kRelu, kClamp, kGelu, kHardSwish, kLogistic };

enum class ResidualPlace : uint8_t { kNone, kBeforeCurve, kAfterCurve };

struct EpilogueParams {
  void* output = nullptr;          // Dense rows of `columns` elements.
  const float* bias = nullptr;     // Never null, even if there are no `bias_columns`.
  const void* residual = nullptr;  // Dense, 16-bit. Needs `columns` to be a multiple of 8.
  Divisor residual_rows;           // The residual repeats after so many rows.
  int columns = 0;
  int bias_columns = 0;
  float scale = 1;
  // kClamp: min(max(x, low), high).
  float low = 0;
  float high = 0;
  // kLogistic: (height == 0 ? x : height) / (1 + 2^(linear * x + cubic * x^3)) + offset.
  float linear = 0;
  float cubic = 0;
  float height = 0;
  float offset = 0;
  Curve curve = Curve::kIdentity;
  ResidualPlace residual_place = ResidualPlace::kNone;
  bool float_output = false;
  bool packed_output = false;  // 16-bit, in rows of a multiple of 16 bytes. kRelu needs it.
  bool bias_varies = false;    // An earlier kernel may write it.
};

// The storage of a CUtensorMap.
struct alignas(64) TensorMap {
  uint64_t opaque[16];
};

inline constexpr int kMaxStages = 32;
// A full and an empty barrier for each stage of two rings, one for the partial sums, and an idle
// one.
inline constexpr int kBarrierBytes = (4 * kMaxStages + 2) * 8;
// One warp's share of a chunk, as partial sums.
inline constexpr int kPartialBytes = kWarpSize * kChunkValues * 4;

// The steps, of 128 products each, that the float8 tensor cores sum by themselves.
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

struct GemmParams {
  TensorMap activations = {};
  TensorMap residual = {};
  const char* weights = nullptr;  // See packing.h.
  int64_t weight_block_bytes = 0;
  EpilogueParams epilogue;

  int rows = 0;
  bool im2col = false;
  PixelGrid grid;

  // A step is one stage of activations, and meets `blocks_per_step` stages of weights: one, or all
  // the taps where the stage is a patch with its halo.
  int steps = 0;
  int blocks_per_step = 1;
  bool half_rows = false;  // The second half of each row is zeros, which the integer kernels skip.
  // If not 0, a tile's residual follows its steps through their ring, in boxes of 128 bytes. Loads
  // straight to registers stall once a few kilobytes are in flight.
  int residual_boxes = 0;
  int box_columns = 0;
  Divisor steps_per_channel_block;
  Divisor splits;  // The blocks of a cluster that divide the steps.

  // A unit is the tiles that one cluster computes at once. Units are numbered row by row within
  // panels, whose weights stay in L2.
  int units = 0;
  Divisor clusters;
  Divisor panel_units;
  Divisor panel_width;
  bool backward = false;  // Take the units from the last to the first.

  RingParams activation_ring;
  RingParams weight_ring;
  bool weights_stay = false;  // The ring holds all that this block ever needs.
  int partials_offset = 0;
  int bias_offset = 0;
  int barrier_offset = 0;
};

// An image of any layout, in float32 or the kernel's own type. Strides count elements.
struct ImageParams {
  const void* data = nullptr;
  int64_t image_stride = 0;
  int stride_y = 0;
  int stride_x = 0;
  int stride_channel = 0;
  int height = 0;
  int width = 0;
  bool is_float = false;
  uint8_t padding = 0;  // What lies outside an image of bytes.
};

inline constexpr int kStemThreads = 128;
inline constexpr int kStemTileHeight = 8;
inline constexpr int kStemTileWidth = 16;
// A cell is the 16 bytes that hold all channels of `stride_x` neighbouring pixels. Integers fill
// half.
inline constexpr int kCellElements = 8;
inline constexpr int kCellBytes = 16;
inline constexpr int kStemResidentBlocks = 4;

struct StemParams {
  ImageParams image;
  const char* weights = nullptr;
  int64_t weight_block_bytes = 0;
  EpilogueParams epilogue;
  PixelGrid grid;  // Its width and height count tiles.
  int tiles = 0;
  int cell_pairs = 0;  // In one row of the kernel.
  int weight_blocks = 0;
  Divisor patch_width;  // In cells.
  int patch_cells = 0;
  // For each element of a cell, its pixel (past any width if it is unused) and its offset.
  uint32_t element_x[kCellElements] = {};
  int element_offset[kCellElements] = {};
  int patch_offset = 0;
  int bias_offset = 0;
};

inline constexpr int kUnfoldThreads = 256;

struct UnfoldParams {
  ImageParams image;
  void* matrix = nullptr;
  PixelGrid grid;
  Divisor row_vectors;  // Of 8 elements.
  int channels = 0;
  int vectors = 0;
};

}  // namespace tiercel::cuda::hopper
