#pragma once

#include <cstdint>

#include "dnn/cuda/generated/device/params.h"
#include "dnn/cuda/kernels/device/params.h"

// What the host and the kernels agree on.

namespace tiercel::cuda::quantized {

// A window that slides over dense channels-last images. A matrix has an image for each row.
struct Planes {
  kernels::Taps taps_y;
  kernels::Taps taps_x;
  kernels::Extent y;
  kernels::Extent x;
  int channels;
};

struct PoolParams {
  Planes planes;
  int threads;
};

inline constexpr int kTileRows = 128;
inline constexpr int kTileColumns = 64;
inline constexpr int kTileDepth = 64;

struct ProductParams {
  Planes planes;
  generated::Extent channels;
  generated::Extent line_taps;
  // A row for each column. Both dimensions are padded with zeros to whole tiles.
  const uint8_t* weights;
  int rows;
  int columns;
  int depth;  // Padded.
  uint8_t padding;
  // The strides of the epilogue's operands, numbered as in `map`, whose steps are along a row.
  int64_t row_strides[generated::kMaxInputs + 1];
  generated::MapParams map;
};

}  // namespace tiercel::cuda::quantized
