#pragma once

#include <cstdint>

#include "dnn/cpu/simd/microkernels.h"

// A float32 GEMM by Winograd's inner product, for cores whose adders work beside their FMA units:
//
//   a0 b0 + a1 b1 = (a0 + b1) (a1 + b0) - a0 a1 - b0 b1
//
// The last two terms, the "excess", sum to one number for each row and one for each column. Four of
// every six depths are paired like this, so four adds and four FMAs do the work of six FMAs.
//
// The identity is as accurate as plain products only if rows and columns are of like size and the
// terms of a sum are too. So K is cut into slices. In each, rows and columns are scaled by powers
// of two, and a row whose sums a few terms could rule is multiplied plainly. What happens to a row
// depends on no other row. Like microkernels.h, this header must define no function.

namespace tiercel::cpu {

// Deeper slices have fewer scales to hold and sums to store, but larger errors.
inline constexpr int kMaxSliceDepth = 768;
inline constexpr int kMaxScaledRows = 128;
inline constexpr int kSlicePanelWidth = 32;
inline constexpr int kSlicePanelsForOneRow = 4;  // Multiplied side by side.

inline constexpr float kEnergyUnit = 1.0f / 32;

// What a slice of the weights tells each row of activations. Zero past the slice's depth.
struct alignas(64) SliceProfile {
  // The mean square of the scaled weights at each depth, over its mean. It is in whole
  // kEnergyUnits, and never too high.
  uint8_t energy[kMaxSliceDepth];
  bool finite;
};

// A correction is minus half of the excess. Added both before the pairs and after them, it keeps
// the sums smallest.
struct ScaledColumns {
  float correction[kSlicePanelWidth];
  uint8_t unscale[kSlicePanelWidth];  // The exponent field of a power of two, or of zero.
  bool pairable;
};

// A row of zeros, such as a convolution's padding, is left out if the weights are finite.
enum class RowKind : uint8_t { kPaired, kLeftOut, kPlain };

struct alignas(64) ScaledRow {
  float terms[kMaxSliceDepth];
  float unscale;
  float correction;
  int32_t index;  // Of the row within its block.
  RowKind kind;
};

struct WeightSlice {
  float* first;  // Panels of [depth, kSlicePanelWidth], with zeros past the last column.
  int64_t panel_stride;
  int64_t panels;
  int64_t depth;
};

struct InnerProductKernels {
  // Scales the weights in place. `columns` has an entry for each panel.
  void (*scale_weights)(const WeightSlice& slice, ScaledColumns* columns, SliceProfile& profile);
  // Takes depths [begin, begin + depth) of the rows of `args`, each with its taps end to end, and
  // sorts them by kind. There are at most kMaxScaledRows.
  void (*scale_rows)(const GemmArgs& args, int64_t begin, int64_t depth,
                     const SliceProfile& profile, ScaledRow* rows);
  // One slice, of depth `args.k_size`, with `rows` in place of `args.a`.
  void (*multiply)(const GemmArgs& args, const ScaledRow* rows, const ScaledColumns* columns);
};

}  // namespace tiercel::cpu
