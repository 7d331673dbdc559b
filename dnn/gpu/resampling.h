#pragma once

#include <cstdint>

#include "dnn/core/problem.h"

namespace tiercel::gpu {

// How a Resample's operands move with the position in its output, a pack at a time.
struct Resampling {
  enum Tensor : uint8_t { kOutput, kInput, kStarts };

  // Asks for dense starts and weights. A pack has `wanted_width` elements, or else one.
  Resampling(Problem& problem, int wanted_width);

  int64_t taps;
  int64_t size;  // Of the input's axis, which `descs` leave out.
  int64_t stride;
  int width = 1;
  TensorDesc descs[3];
};

}  // namespace tiercel::gpu
