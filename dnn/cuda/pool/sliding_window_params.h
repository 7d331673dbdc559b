#pragma once

#include "dnn/cuda/device/params.h"

namespace tiercel::cuda::pool {

// Inputs: x, weights [taps, channels], bias (float32), residual.
struct WindowParams {
  PlaneAxis y;
  PlaneAxis x;
  int channels;
  int threads;
  float scale;
  Bounds bounds;
};

// The element that a thread of sliding_window.cuh completes.
struct OutputPlace {
  int channel;
  int y;
  int x;
  long long offset;  // In the output.
};

}  // namespace tiercel::cuda::pool
