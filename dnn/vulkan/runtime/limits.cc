#include "dnn/vulkan/runtime/limits.h"

namespace tiercel::vulkan {

const char* BrokenLimit(const Limits& limits, const Demands& demands) {
  // Indices are signed 32-bit numbers, and a tile may reach past the last.
  constexpr int64_t kMaxIndex = INT32_MAX - (1 << 20);
  if (demands.threads > limits.max_threads) return "workgroups of this size";
  if (demands.shared_bytes > limits.shared_bytes) return "this much shared memory";
  if (demands.bindings > limits.max_bindings) return "this many operands";
  if (demands.largest_buffer > limits.max_buffer_range || demands.largest_index > kMaxIndex) {
    return "a tensor larger than the device's buffers";
  }
  return demands.int64 && !limits.int64 ? "64-bit integers" : nullptr;
}

}  // namespace tiercel::vulkan
