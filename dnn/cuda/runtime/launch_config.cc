#include "dnn/cuda/runtime/launch_config.h"

namespace tiercel::cuda {
namespace {

bool IsPositive(const Dim3& size) { return size.x > 0 && size.y > 0 && size.z > 0; }
bool IsWithin(const Dim3& size, const Dim3& limit) {
  return size.x <= limit.x && size.y <= limit.y && size.z <= limit.z;
}
bool HasAtMost(const Dim3& size, int64_t count) {
  return IsWithin(size, {count, count, count}) && size.x * size.y * size.z <= count;
}

}  // namespace

const char* WhyLaunchUnsupported(const LaunchConfig& config, const DeviceLimits& limits) {
  const Dim3& grid = config.grid;
  const Dim3& cluster = config.cluster;
  if (!IsPositive(grid) || !IsPositive(config.block) || !IsPositive(cluster)) {
    return "an empty launch";
  }
  if (!IsWithin(grid, limits.max_grid)) return "a grid larger than the GPU allows";
  if (!IsWithin(config.block, limits.max_block) ||
      !HasAtMost(config.block, limits.max_block_threads)) {
    return "a block larger than the GPU allows";
  }
  if (!HasAtMost(cluster, limits.max_cluster_blocks)) return "a cluster larger than the GPU allows";
  if (grid.x % cluster.x != 0 || grid.y % cluster.y != 0 || grid.z % cluster.z != 0) {
    return "a grid that is not made of whole clusters";
  }
  if (config.static_shared_bytes > limits.shared_bytes) {
    return "more static shared memory than the GPU has";
  }
  if (config.dynamic_shared_bytes > limits.opt_in_shared_bytes - config.static_shared_bytes) {
    return "more shared memory than the GPU has";
  }
  if (config.address_bits % config.access_bytes != 0) return "misaligned operands";
  if (config.index_bits < 64 && config.max_index >= int64_t{1} << (config.index_bits - 1)) {
    return "a tensor too large for the kernel's indices";
  }
  return nullptr;
}

}  // namespace tiercel::cuda
