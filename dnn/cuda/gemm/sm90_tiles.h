#pragma once

#include "dnn/cuda/device/basics.h"

// The tile shapes that the GEMM kernel is compiled for. Shared by host and device code.

namespace tiercel::cuda::gemm {

inline constexpr int kWarpsPerGroup = 4;
// One wgmma makes 64 rows, of which each warp holds 16.
inline constexpr int kBlockRows = 64;
inline constexpr int kWarpRows = 16;
// K advances by one 128-byte row of the widest swizzle.
inline constexpr int kRowBytes = 128;
// The epilogue works on 64 x 32 chunks, in which a thread holds 8 columns of 2 rows.
inline constexpr int kChunkColumns = 32;
inline constexpr int kChunkValues = 16;
inline constexpr int kBoxColumns = 64;  // 128 bytes of a 16-bit residual.
inline constexpr int kMaxTileColumns = 256;

// Whether a tile of floats has a second loop, for rows that are half empty. Layers of few channels
// seldom have more columns, and in the tiles for short kernels a jump over that loop is felt.
constexpr bool SkipsHalfRows(int row_blocks, int columns) {
  return row_blocks > 1 && columns <= 64;
}

// A consumer of `groups` warp groups computes one tile. Two consumers take turns at the tensor
// cores, so that one's epilogue runs beside the other's main loop.
struct GemmTile {
  constexpr int row_blocks() const { return rows / groups / kBlockRows; }  // Of each warp group.
  constexpr int accumulators() const { return row_blocks() * columns / 2; }
  constexpr int chunks() const { return accumulators() / kChunkValues; }
  constexpr int warps_per_consumer() const { return groups * kWarpsPerGroup; }
  constexpr int consumer_warps() const { return consumers * warps_per_consumer(); }
  // The last warps split float32 weights. Their instructions delay the tensor cores, so where there
  // are registers for it they are a group of their own, with a warp on each scheduler.
  constexpr int splitting_warps() const { return parts == 1 ? 0 : groups == 1 ? 2 : 4; }
  constexpr int warps() const {
    return consumer_warps() + Padded(2 + splitting_warps(), kWarpsPerGroup);
  }
  constexpr int threads() const { return warps() * kWarpSize; }
  // Large tiles take registers from the producers' warp group.
  constexpr bool moves_registers() const { return accumulators() > 64 || parts > 1; }
  constexpr int producer_registers() const { return groups > 2 || parts > 1 ? 32 : 40; }
  constexpr int consumer_registers() const { return groups > 2 ? 160 : parts > 1 ? 224 : 232; }
  constexpr bool can_split() const { return groups * consumers == 1; }
  // A smaller tile's residual waits in registers during the main loop.
  constexpr bool can_stage_residual() const { return chunks() > 2 || parts > 1; }
  // How many blocks the register file of one SM holds.
  constexpr int max_resident() const {
    if (parts > 1) return groups == 1 ? 2 : 1;
    if (groups * consumers == 1) return accumulators() <= 16 ? 3 : 2;
    return accumulators() <= 32 ? 2 : 1;
  }
  constexpr bool operator==(const GemmTile&) const = default;

  int rows;
  int columns;
  int groups;
  int consumers;
  int parts = 1;  // Of each operand. A float32 has two: see device/sm90_tf32.cuh.
};

// X(rows, columns, groups, consumers). Each takes seconds to compile, so bfloat16 has only the
// first list.
#define TIERCEL_HOPPER_CORE_TILES(X) \
  X(64, 32, 1, 1)                    \
  X(64, 96, 1, 1)                    \
  X(128, 128, 2, 1)                  \
  X(128, 192, 2, 1)                  \
  X(128, 64, 1, 2)                   \
  X(128, 96, 1, 2)

#define TIERCEL_HOPPER_EXTRA_TILES(X) \
  X(64, 64, 1, 1)                     \
  X(64, 128, 1, 1)                    \
  X(128, 64, 2, 1)                    \
  X(128, 96, 2, 1)                    \
  X(128, 256, 2, 1)                   \
  X(192, 192, 3, 1)                   \
  X(256, 32, 2, 1)                    \
  X(64, 128, 1, 2)                    \
  X(128, 128, 1, 2)

// A thread keeps three sums for each result, so it has registers for no more than 96 columns.
#define TIERCEL_HOPPER_FLOAT32_TILES(X) \
  X(64, 32, 1, 1)                       \
  X(64, 64, 1, 1)                       \
  X(64, 96, 1, 1)                       \
  X(128, 64, 2, 1)                      \
  X(128, 96, 2, 1)

}  // namespace tiercel::cuda::gemm
