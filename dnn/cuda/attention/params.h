#pragma once

#include "dnn/cuda/device/params.h"

// The heads that share a key head are treated as more queries, so that they read the keys once: row
// r of a key head is query r / group of its head r % group.

namespace tiercel::cuda::attention {

// In elements.
struct HeadStrides {
  long long batch;
  int position;
  int head;
  int inner;  // Within a head; for the mask, along the keys.
};

// Inputs: q, k, v, mask.
struct AttentionParams {
  HeadStrides q;
  HeadStrides k;
  HeadStrides v;
  HeadStrides mask;
  HeadStrides output;
  int queries;
  int keys;
  Divisor key_heads;
  Divisor row_blocks;  // Of one key head.
  float scale;
};

enum class MaskKind : int {
  kNone,
  kPerKey,  // The same for all rows of a key head.
  kPerRow,
};

// How a block of the tensor-core kernel divides its work.
struct AttentionTiling {
  constexpr int threads() const { return row_warps * key_warps * kWarpSize; }
  constexpr int rows() const { return row_warps * row_tiles * 16; }
  constexpr int step_keys() const { return key_warps * warp_keys; }

  int row_warps;
  int row_tiles;  // Of 16 rows, for each warp.
  int key_warps;  // They share rows, and merge their results at the end.
  int warp_keys;  // In each step.
};

// Its shared memory, in bytes: two steps' biases, the queries, and two steps' keys and values. The
// warps' results then take the place of all that.
struct AttentionLayout {
  // An odd number of 16-byte units, which spreads 8 rows over all banks.
  constexpr int key_pitch() const { return 2 * Padded(head_size, 16) + 16; }
  constexpr int value_pitch() const { return 2 * Padded(value_size, 16) + 16; }
  // The padding holds the row's maximum and total.
  constexpr int result_pitch() const { return 4 * (Padded(value_size, 16) + 8); }
  constexpr int queries() const { return 2 * tiling.step_keys() * 4; }
  constexpr int stages() const { return queries() + tiling.rows() * key_pitch(); }
  constexpr int stage_bytes() const { return tiling.step_keys() * (key_pitch() + value_pitch()); }
  constexpr int bytes(int keys) const {
    return Larger(stages() + (keys > tiling.step_keys() ? 2 : 1) * stage_bytes(),
                  tiling.key_warps * tiling.rows() * result_pitch());
  }

  AttentionTiling tiling;
  int head_size;
  int value_size;
};

// The float32 tensor-core kernel. Its shared memory holds the queries, and two steps' keys and
// values, in rows of an odd number of 16-byte units.
inline constexpr AttentionTiling kFloat32Tiling = {4, 1, 1, 32};
constexpr int Float32Pitch(int head_size) { return 4 * head_size + 16; }

// The SIMT kernel's block takes kSimtRows rows and one slice of a value head. It walks the
// keys a warp's width at a time, and their heads in slices.
inline constexpr int kSimtWarps = 4;
inline constexpr int kSimtRows = 32;
constexpr int SimtSlice(int head_size) {
  return head_size < 128 ? Padded(Larger(head_size, 1), 32) : 128;
}
constexpr int SimtSharedFloats(int head_size, int value_size) {
  return kSimtRows * (SimtSlice(head_size) + kWarpSize) +
         kWarpSize * (SimtSlice(head_size) + 4 + SimtSlice(value_size));
}

}  // namespace tiercel::cuda::attention
