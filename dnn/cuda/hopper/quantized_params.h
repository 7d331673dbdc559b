#pragma once

#include <cstdint>

// What the 8-bit kernels take beside GemmParams. Shared by host and device code.

// X(rows, columns, groups, teams)
#define TIERCEL_HOPPER_BYTE_TILES(X) \
  X(64, 64, 1, 1)                    \
  X(128, 128, 2, 1)                  \
  X(128, 64, 1, 2)                   \
  X(128, 128, 1, 2)

namespace tiercel::cuda::hopper {

// min(max(round(x * factor), low), high), in steps from the zero point.
struct Rounding {
  float factor = 1;
  float low = 0;
  float high = 0;
};

enum class QuantizedOutput : uint8_t { kSums, kFloats, kBytes };
enum class QuantizedResidual : uint8_t { kNone, kFloat16, kUint8, kInt8 };

// The stages in order: a scale and a bias for each column; a rounding and a return to real values;
// a residual; EpilogueParams' curve; and a last rounding.
struct QuantizedParams {
  int scales_offset = 0;  // Among EpilogueParams' biases.
  bool rounds_midway = false;
  Rounding midway;
  float midway_scale = 1;
  QuantizedResidual residual = QuantizedResidual::kNone;
  float residual_zero = 0;
  float residual_scale = 1;
  QuantizedOutput output = QuantizedOutput::kSums;
  Rounding last;
  float output_zero = 0;
};

}  // namespace tiercel::cuda::hopper
