#pragma once

#include <cstdint>

// The parameters of the plain kernels that the benchmark checks against.

namespace tiercel::cuda::gemm {

enum class ReferenceActivation : uint8_t { kNone, kRelu, kGelu };

// A convolution with a square kernel, and activation(sum + bias + residual).
struct ReferenceParams {
  const void* input;    // Float32 NCHW if `planar`, else NHWC.
  const void* weights;  // OHWI.
  const float* bias;
  const void* residual;  // Or null.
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
  bool is_float;  // The operands are float32, and not float16.
  ReferenceActivation activation;
};

}  // namespace tiercel::cuda::gemm
