#pragma once

#include <cstddef>
#include <cstdint>

// Whether a launch fits a GPU. Nothing here needs one.

namespace tiercel::cuda {

// Wider than the driver's own, so that a size past the limits is seen rather than truncated.
struct Dim3 {
  int64_t x = 1;
  int64_t y = 1;
  int64_t z = 1;
};

struct DeviceLimits {
  int capability = 0;  // 90 for 9.0.
  int multiprocessors = 0;
  Dim3 max_grid;
  Dim3 max_block;
  int max_block_threads = 0;
  int max_cluster_blocks = 1;  // 1 where there are no clusters.
  // Of one block: what it may declare statically, and what it may have in all by opting in.
  int64_t shared_bytes = 0;
  int64_t opt_in_shared_bytes = 0;
  int64_t cache_bytes = 0;  // Of the second level, which all multiprocessors share.
};

struct LaunchConfig {
  Dim3 grid = {};  // In blocks.
  Dim3 block = {};
  Dim3 cluster = {};
  int64_t static_shared_bytes = 0;
  int64_t dynamic_shared_bytes = 0;
  // The kernel's widest access, and every alignment and byte stride that it is applied to, or-ed.
  size_t access_bytes = 1;
  size_t address_bits = 0;
  // The largest index that the kernel computes, and the width of its signed index type.
  int64_t max_index = 0;
  int index_bits = 32;
};

// What keeps the launch from running on such a device, as a literal fit for Decline; or null.
const char* WhyLaunchUnsupported(const LaunchConfig& config, const DeviceLimits& limits);

}  // namespace tiercel::cuda
