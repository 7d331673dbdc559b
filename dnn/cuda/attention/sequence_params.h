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

// A block of the tensor-core kernel has a warp for each 16 rows, and takes a page of keys at a
// time.
inline constexpr int kTileKeys = 64;
inline constexpr int kTileWarps = 4;
inline constexpr int kTileRows = 16 * kTileWarps;

// One of its two stages in shared memory, in bytes. A pitch is an odd number of 16-byte units,
// which spreads 8 rows over all banks.
struct TileLayout {
  constexpr int value_pitch() const { return 2 * Padded(head_size, 16) + 16; }
  constexpr int key_pitch() const { return is_paged ? 2 * kTileKeys + 16 : value_pitch(); }
  constexpr int values() const { return (is_paged ? head_size : kTileKeys) * key_pitch(); }
  constexpr int bytes() const { return values() + kTileKeys * value_pitch(); }

  int head_size;
  bool is_paged;
};

}  // namespace tiercel::cuda::attention
