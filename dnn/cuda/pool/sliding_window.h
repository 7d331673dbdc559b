#pragma once

#include "dnn/cuda/jit/launch.h"
#include "dnn/cuda/pool/sliding_window_params.h"

namespace tiercel::cuda::pool {

// The launch of sliding_window.cuh. The caller defines TIERCEL_OPERATION between the two calls.
struct SlidingWindow {
  // Gives the reason to decline, or null.
  const char* Plan(Problem& problem, const WindowGeometry& geometry, DType input_type);
  // `file` holds the operation.
  Prepared Finish(Problem& problem, const char* file, const InputBindings& bindings);

  KernelBuilder builder;
  LaunchConfig config;
  WindowParams params = {};
};

}  // namespace tiercel::cuda::pool
