#pragma once

#include <climits>
#include <cstdint>

#include "dnn/core/status.h"
#include "dnn/vulkan/runtime/limits.h"

namespace tiercel::vulkan {

struct Settings {
  // Reads the TIERCEL_VULKAN_ variables, which docs/vulkan.md lists. `limits` are the device's own.
  static Result<Settings> FromEnvironment(const Limits& limits);

  // What the backend keeps to. They may be narrower than the device's.
  Limits limits;
  // Where pipelines are kept between processes. Empty for nowhere.
  char cache_folder[PATH_MAX] = {};
  int64_t cache_bytes = int64_t{64} << 20;
};

}  // namespace tiercel::vulkan
