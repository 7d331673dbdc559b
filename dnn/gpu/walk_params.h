#pragma once

#include <cstdint>

// The form in which a kernel receives an index walk. Device code includes this file too.

namespace tiercel::gpu {

inline constexpr int kMaxAxes = 11;

// A size, and what divides 31-bit numbers by it without a division.
struct Extent {
  int64_t size;
  uint32_t multiplier;
  uint32_t shift;
};

// Numbers the positions in a shape that several tensors share, each with strides of its own.
template <int kTensors>
struct Walk {
  struct Axis {
    Extent extent;
    int64_t strides[kTensors];
  };

  int64_t count;
  int rank;
  Axis axes[kMaxAxes];  // The fastest first.
};

}  // namespace tiercel::gpu
