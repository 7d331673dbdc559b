#pragma once

#include <climits>
#include <cstdint>

#include "dnn/core/status.h"
#include "dnn/cuda/runtime/algorithm_list.h"

namespace tiercel::cuda {

struct Settings {
  // Reads TIERCEL_CUDA_MAX_CAPABILITY (such as 80 for 8.0), TIERCEL_CUDA_DEPENDENT_LAUNCH and
  // TIERCEL_CUDA_GRAPHS (0 or 1), TIERCEL_CUDA_CACHE (a folder, or "none") and
  // TIERCEL_CUDA_CACHE_MB.
  static Result<Settings> FromEnvironment();

  // Algorithms are chosen as for a GPU that is no newer than this.
  int max_capability = kAnyLaterCapability;
  bool dependent_launch = true;
  bool graphs = true;
  // Where compiled kernels are kept between processes. Empty for nowhere.
  char cache_folder[PATH_MAX] = {};
  // Some thousands of kernels.
  int64_t cache_bytes = int64_t{256} << 20;
};

}  // namespace tiercel::cuda
