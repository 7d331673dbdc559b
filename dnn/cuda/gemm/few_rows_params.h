#pragma once

#include "dnn/cuda/device/params.h"

// What the host and the GEMM kernels for few rows agree on.

namespace tiercel::cuda::gemm {

// A block of either GEMM makes this many columns.
inline constexpr int kBlockColumns = 16;

// What a GEMM's rows are made by.
inline constexpr int kPlainRows = 0;
inline constexpr int kNormalizedRows = 1;
inline constexpr int kMappedRows = 2;

// Inputs: x, packed weights, bias (float32), residual, then a Norm's scale and bias or a Map's
// second input.
struct FewRowsParams {
  long long row_strides[2];  // Of x, and of a Map's second input.
  long long residual_stride;
  long long block_runs;  // Of float weights: those of one block of K, in units of 16 bytes.
  int rows;
  int columns;
  float epsilon;
  float scale;
  Bounds bounds;
};

inline constexpr int kFewRows = 8;
inline constexpr int kHeldBlocks = 3;  // Of 128 bytes of a column, in each warp's registers.
// In elements. The padding spreads two rows over all banks.
constexpr int StagedPitch(int k_size) { return Padded(k_size, 64) + 32; }

// Quantized weights come in units of 16 codes.
inline constexpr int kUnitCodes = 16;
inline constexpr int kColumnLanes = 8;
inline constexpr int kHeldUnits = 4;
// In floats. The padding spreads eight units over all banks.
inline constexpr int kUnitPitch = kUnitCodes + 4;

// On tensor cores a lane takes shares of 32, and holds so many of each of its two columns.
inline constexpr int kShareCodes = 32;
constexpr int HeldShares(int bits) { return bits == 8 ? 2 : 4; }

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
// In floats, of a row of one warp's sums on tensor cores. The padding spreads them over all banks.
constexpr int MmaPartsPitch(int columns) { return columns + 4; }

}  // namespace tiercel::cuda::gemm
