#pragma once

#include <cstdint>

// What the 8-bit kernels take beside GemmParams. Shared by host and device code.

// X(rows, columns, groups, consumers)
#define TIERCEL_HOPPER_BYTE_TILES(X) \
  X(64, 64, 1, 1)                    \
  X(64, 128, 1, 1)                   \
  X(128, 128, 2, 1)                  \
  X(128, 64, 1, 2)                   \
  X(64, 128, 1, 2)                   \
  X(128, 128, 1, 2)

// Each sum has a total beside it, so a thread has registers for no more than 96.
#define TIERCEL_HOPPER_FLOAT8_TILES(X) \
  X(64, 64, 1, 1)                      \
  X(128, 96, 2, 1)                     \
  X(128, 192, 2, 1)                    \
  X(128, 96, 1, 2)

namespace tiercel::cuda::gemm {

// The ends are included.
struct Range {
  float low = 0;
  float high = 0;
};

enum class QuantizedOutput : uint8_t { kAccumulators, kFloats, kUint8, kInt8, kFloat8 };
enum class QuantizedResidual : uint8_t { kNone, kFloat16, kUint8, kInt8 };

// The stages in order. The host folds what it can into the first, since in most layers the others
// take longer than the multiplications.
struct QuantizedParams {
  // A scale and a bias for each column. The scales lie this far into EpilogueParams' biases.
  int scales_offset = 0;
  // round(clamp(x)) * midway_scale, for a sum that the model quantizes before it adds the residual.
  bool rounds_midway = false;
  Range midway;
  float midway_scale = 1;
  // Adds (residual - zero) * scale, or a float16 as it is. EpilogueParams' activation follows.
  QuantizedResidual residual = QuantizedResidual::kNone;
  float residual_zero = 0;
  float residual_scale = 1;
  // Outputs of 8 bits are clamp(round(x * factor) + zero), saturated.
  QuantizedOutput output = QuantizedOutput::kAccumulators;
  float output_factor = 1;
  float output_zero = 0;
  bool clamps_output = false;
  Range output_range;
};

}  // namespace tiercel::cuda::gemm
