#pragma once

#include "dnn/cuda/kernels/device/attention_params.h"
#include "dnn/cuda/kernels/device/params.h"

// What the host and this folder's kernels agree on.

namespace tiercel::cuda::kernels {

// A block of either product makes this many columns.
inline constexpr int kBlockColumns = 16;

// What a product's rows are made by.
inline constexpr int kPlainRows = 0;
inline constexpr int kNormalizedRows = 1;
inline constexpr int kMappedRows = 2;

// Inputs: x, packed weights, bias (float32), residual, then a Norm's scale and bias or a Map's
// second input.
struct ProductParams {
  long long row_strides[2];  // Of x, and of a Map's second input.
  long long residual_stride;
  long long block_runs;  // Of float weights: those of 64 depths, in units of 16 bytes.
  int rows;
  int columns;
  float epsilon;
  float scale;
  Bounds bounds;
};

inline constexpr int kFewRows = 8;
inline constexpr int kHeldBlocks = 3;  // Of 64 depths, in each warp's registers.
// In elements. The padding spreads two rows over all banks.
constexpr int StagedPitch(int depth) { return Padded(depth, 64) + 32; }

// Quantised weights come in units of 16 codes.
inline constexpr int kUnitCodes = 16;
inline constexpr int kColumnLanes = 8;
inline constexpr int kHeldUnits = 4;
// In floats. The padding spreads eight units over all banks.
inline constexpr int kUnitPitch = kUnitCodes + 4;

// Packed, they are every block's codes, then every block's scale, then every block's zero point.
struct PackedBlocks {
  constexpr long long count() const { return 1LL * columns * blocks; }
  constexpr long long scales() const { return count() * block * bits / 8; }
  constexpr long long zero_points() const { return scales() + 4 * count(); }
  constexpr long long bytes() const { return zero_points() + count(); }

  int columns;
  int blocks;  // Of one column.
  int block;
  int bits;
};
inline constexpr int kExpandThreads = 256;

inline constexpr int kQueryThreads = 512;
inline constexpr int kLaneDepths = 8;

// A block takes `span` keys. If that is not all of them, it leaves each row's sums, maximum and
// total in `parts`, for a second kernel to join.
struct KeySplit {
  float* parts;
  int span;
  int count;
};

struct FewQueriesParams : AttentionParams {
  KeySplit split;
};

}  // namespace tiercel::cuda::kernels
