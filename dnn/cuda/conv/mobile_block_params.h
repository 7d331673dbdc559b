#pragma once

#include "dnn/cuda/device/params.h"

// A MobileNet block: an optional pointwise expansion, a depthwise filter and a pointwise
// projection. The wide tensor between them exists only in shared memory, a few groups of channels
// at a time.

namespace tiercel::cuda::conv {

inline constexpr int kGroupChannels = 32;

// The order of the kernel's inputs. Weights are packed group by group, and biases are float32.
enum BlockInput : int {
  kImage,
  kExpandWeights,
  kExpandBias,
  kFilterWeights,
  kFilterBias,
  kProjectWeights,
  kProjectBias,
  kResidual,
};

struct BlockParams {
  PlaneAxis y;
  PlaneAxis x;
  Divisor tiles_x;
  Bounds expand_bounds;
  Bounds filter_bounds;
  Bounds project_bounds;
};

// A warp makes a strip of 8 x (2 * row_pairs) pixels, from every channel_warps-th 16 wide channels.
struct BlockTiling {
  constexpr int width() const { return 8 * warps_x; }
  constexpr int height() const { return 2 * row_pairs * warps_y; }
  constexpr int warps() const { return warps_x * warps_y * channel_warps; }

  int row_pairs;
  int warps_x;
  int warps_y;
  int channel_warps;
  int chunk_groups;  // How many groups are in shared memory at once. It divides warps().
  int cluster;       // So many blocks share a tile, and divide the groups among them.
};

struct BlockLayout {
  constexpr bool expands() const { return inputs > 0; }
  constexpr int groups() const { return Tiles(wide, kGroupChannels); }
  constexpr int chunks() const {
    return Tiles(Tiles(groups(), tiling.cluster), tiling.chunk_groups);
  }

  // Bytes of one group's packed weights.
  constexpr int expand_bytes() const { return Padded(inputs, 16) * kGroupChannels * 2; }
  constexpr int filter_bytes() const { return Padded(y.count * x.count, 4) * kGroupChannels * 2; }
  constexpr int project_bytes() const { return Padded(outputs, 16) * kGroupChannels * 2; }
  constexpr int stage_bytes() const {
    return tiling.chunk_groups *
           (expand_bytes() + filter_bytes() + project_bytes() + 2 * kGroupChannels * 4);
  }

  // The wide pixels that a tile reads lie in planes of 8 channels. Within a row, columns are sorted
  // by their remainder under the stride, so that a tap finds 8 outputs' pixels side by side.
  constexpr int halo_height() const { return y.Reach(tiling.height()); }
  constexpr int halo_width() const { return x.Reach(tiling.width()); }
  constexpr int phase_slots() const { return Tiles(halo_width(), x.stride); }
  constexpr int row_slots() const { return phase_slots() * x.stride; }
  // The 32 gives neighbouring planes different banks.
  constexpr int plane_bytes() const { return Padded(16 * halo_height() * row_slots(), 128) + 32; }
  constexpr int input_pitch() const { return expands() ? 2 * Padded(inputs, 16) + 16 : 0; }
  constexpr int result_pitch() const { return 4 * (Padded(outputs, 16) + 8); }

  // Shared memory, in bytes. The warps' results at last replace all but the projection's bias.
  constexpr int pixel_table() const { return 4 * outputs; }
  constexpr int planes() const {
    return pixel_table() + (expands() ? 8 * Padded(halo_height() * halo_width(), 16) : 0);
  }
  constexpr int stages() const { return planes() + 4 * tiling.chunk_groups * plane_bytes(); }
  constexpr int input() const {
    return stages() + (chunks() > 1 && outputs > 0 ? 2 : 1) * stage_bytes();
  }
  // `pixels` of the halo lie inside the image.
  constexpr int bytes(int pixels) const {
    const int results = tiling.channel_warps * tiling.height() * tiling.width() * result_pitch();
    return Larger(input() + Padded(pixels, 16) * input_pitch(), pixel_table() + results);
  }

  // Channel counts, all multiples of 8. Without an expansion `inputs` is zero, and without a
  // projection `outputs`.
  int inputs;
  int wide;
  int outputs;
  Taps y;
  Taps x;
  BlockTiling tiling;
};

}  // namespace tiercel::cuda::conv
