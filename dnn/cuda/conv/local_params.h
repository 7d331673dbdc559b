#pragma once

#include "dnn/cuda/device/params.h"

namespace tiercel::cuda::conv {

inline constexpr int kKeptOutOf = 64;  // See local_weights.cuh.

template <class Index>
struct LocalAxis {
  Index input;
  Index output;
  Index tile;  // The outputs that share a filter.
  Index taps;
  Index stride;
  Index dilation;
  Index pad;
  Index pitch;  // The input's stride.
};

// Inputs: x, weights, bias (float32), residual. All but x are dense.
template <class Index>
struct LocalParams {
  LocalAxis<Index> y;
  LocalAxis<Index> x;
  Index image_pitch;
  Index channel_pitch;
  Index batch;
  Index groups;
  Index group_channels;  // Input channels of a group.
  Index columns;         // Its output channels.
  Index items;           // How many pieces of work the kernel deals out.
  float scale;
  Bounds bounds;
};

}  // namespace tiercel::cuda::conv
