#pragma once

#include <cstdint>

// The parameters of the plain kernels that the benchmark checks against.

namespace tiercel::cuda::gemm {

enum class ReferenceActivation : uint8_t { kNone, kRelu, kGelu };

// A convolution with a square kernel, and activation(sum + bias + residual).
struct ReferenceParams {
  const void* input;    // Float32 NCHW if `planar`, else float16 NHWC.
  const void* weights;  // Float16 OHWI.
  const float* bias;
  const void* residual;  // Float16, or null.
  float* output;
  int64_t elements;
  int height;
  int width;
  int channels;
  int output_height;
  int output_width;
  int columns;
  int kernel;
  int stride;
  int dilation;
  int pad;
  bool planar;
  ReferenceActivation activation;
};

}  // namespace tiercel::cuda::gemm
