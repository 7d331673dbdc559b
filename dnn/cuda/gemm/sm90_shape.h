#pragma once

#include <cstdint>

#include "dnn/core/allocator.h"
#include "dnn/core/dtype.h"
#include "dnn/cuda/gemm/sm90_params.h"

namespace tiercel::cuda::gemm {

// One spatial dimension of a convolution.
struct ConvAxis {
  // How far the last tap lies from the first.
  int reach() const { return (kernel - 1) * dilation; }
  int output() const { return (input + pad_begin + pad_end - reach() - 1) / stride + 1; }
  bool is_pointwise() const { return kernel == 1 && stride == 1 && pad_begin == 0 && pad_end == 0; }
  bool operator==(const ConvAxis&) const = default;

  int input = 1;
  int kernel = 1;
  int stride = 1;
  int dilation = 1;
  int pad_begin = 0;
  int pad_end = 0;
};

// A channels-last convolution. A GEMM is a pointwise one, with an image for each row.
struct GemmShape {
  // Whether its tensor map has rank 5. See DepthAxis and ColumnGroups.
  bool has_depth() const { return z != ConvAxis() || groups > 1; }
  bool is_pointwise() const { return !has_depth() && y.is_pointwise() && x.is_pointwise(); }
  int64_t planes() const { return int64_t{images} * z.output(); }
  int64_t rows() const { return planes() * y.output() * x.output(); }
  int taps() const { return z.kernel * y.kernel * x.kernel; }
  // The axis of planes as the tensor map has it.
  ConvAxis mapped_z() const { return groups > 1 ? ConvAxis{.input = images} : z; }
  // How far apart the groups' weights are packed.
  int packed_columns() const { return RoundUp(columns, kChunkColumns); }
  int channel_blocks() const {
    return CeilDiv(channels, kRowBytes / static_cast<int>(SizeOf(type)));
  }
  bool has_half_rows() const { return channels * SizeOf(type) <= kRowBytes / 2; }
  DType weight_type() const { return IsByte(type) ? DType::kInt8 : type; }
  bool operator==(const GemmShape&) const = default;

  int images = 1;
  ConvAxis y = {};
  ConvAxis x = {};
  // Of one group.
  int channels = 0;
  int columns = 0;
  // What the epilogue adds to the cost.
  bool has_residual = false;
  bool plain_residual = false;  // It comes before the activation, and has the output's shape.
  ActivationKind activation = ActivationKind::kIdentity;
  DType type = DType::kFloat16;  // Of the activations.
  uint8_t padding = 0;           // What lies outside an image of integers.
  int residual_bytes = 2;        // Of one element.
  // At most one of these two is other than the default.
  ConvAxis z = {};
  int groups = 1;
};

inline DepthAxis DepthOf(const GemmShape& shape) {
  const ConvAxis z = shape.mapped_z();
  // The kernels take only small ones, but for the dilation of a single tap, which has no effect.
  const auto narrow = [](int value) { return static_cast<int16_t>(value); };
  return {Divisor(z.output()), narrow(z.stride), narrow(z.pad_begin), narrow(z.dilation),
          narrow(z.reach())};
}

// The grid of the output's own pixels.
inline PixelGrid OutputGrid(const GemmShape& shape) {
  return {.width = Divisor(shape.x.output()),
          .height = Divisor(shape.y.output()),
          .output_width = shape.x.output(),
          .output_height = shape.y.output(),
          .stride_x = shape.x.stride,
          .stride_y = shape.y.stride,
          .pad_x = shape.x.pad_begin,
          .pad_y = shape.y.pad_begin,
          .dilation_x = shape.x.dilation,
          .dilation_y = shape.y.dilation,
          .kernel_width = Divisor(shape.x.kernel),
          .kernel_height = Divisor(shape.y.kernel)};
}

}  // namespace tiercel::cuda::gemm
