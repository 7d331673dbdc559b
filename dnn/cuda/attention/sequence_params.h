#pragma once

#include "dnn/cuda/device/params.h"

// What the host and the kernels for packed rows and pages agree on. Their inputs are the queries,
// the keys, the values, the offsets, the lengths and the table; pages stand for keys and values.

namespace tiercel::cuda::attention {

// Of [tokens, heads, size], whose last dimension is dense. In elements.
struct TokenStrides {
  long long token;
  long long head;
};

struct SequenceParams {
  TokenStrides q;
  TokenStrides k;  // Unless they lie in pages.
  TokenStrides v;
  int tokens;
  int sequences;
  int key_heads;
  int table_width;
  int pages;
  int page_size;
  int window;  // Above every length if there is none.
  float scale;
  float soft_cap;
  // Among so many blocks each row's keys are divided. If there are several, each writes a partial
  // result to the workspace, [splits, tokens, heads, PartialSize], and another kernel merges them.
  int splits;
};

inline constexpr int kMaxSplits = kWarpSize;
// The weighted sum of the values, the top score as an exponent of 2, and the total of the weights.
// The sum is not written if the total is 0.
constexpr int PartialSize(int head_size) { return head_size + 2; }

// A block of AppendPages takes so many.
inline constexpr int kAppendedTokens = 16;

// A block of the tensor-core kernel has a warp for each 16 rows, and takes a page of keys at a
// time.
inline constexpr int kPageKeys = 64;
inline constexpr int kTileWarps = 4;
inline constexpr int kTileRows = 16 * kTileWarps;

// A tile of keys and values in shared memory, in bytes. For mma.sync a pitch is an odd number of
// 16-byte units, which spreads 8 rows over all banks. For wgmma the units are swizzled instead, in
// panels of 64 columns.
struct TileLayout {
  constexpr int padding() const { return is_swizzled ? 0 : 16; }
  constexpr int value_pitch() const { return 2 * Padded(head_size, 16) + padding(); }
  constexpr int key_pitch() const { return is_paged ? 2 * keys + padding() : value_pitch(); }
  constexpr int values() const { return (is_paged ? head_size : keys) * key_pitch(); }
  constexpr int bytes() const { return values() + keys * value_pitch(); }

  int head_size;
  int keys;
  bool is_paged;
  bool is_swizzled = false;
};

// The kernel for a few tokens has clusters of blocks of so many warps.
inline constexpr int kTokenWarps = 8;
inline constexpr int kMostTokenBlocks = 8;
inline constexpr int kTokenTileKeys = 16;
inline constexpr int kPieceBytes = 32;

// Its shared memory: a tile for each warp, the pieces that other blocks send, and their barrier.
struct TokenLayout {
  constexpr TileLayout tile() const { return {head_size, kTokenTileKeys, true}; }
  constexpr int pieces() const { return group * head_size / 4; }
  constexpr int inbox() const { return kTokenWarps * tile().bytes(); }
  constexpr int barrier() const {
    return inbox() + Padded(pieces(), kMostTokenBlocks) * kPieceBytes;
  }
  constexpr int bytes() const { return barrier() + 8; }

  int head_size;
  int group;
};

}  // namespace tiercel::cuda::attention
