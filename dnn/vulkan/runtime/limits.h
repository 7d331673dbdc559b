#pragma once

#include <cstdint>

namespace tiercel::vulkan {

inline constexpr int kMaxBindings = 12;
inline constexpr int kMaxPushWords = 64;

// What a device can do. The defaults are the least that Vulkan 1.1 allows.
struct Limits {
  int max_threads = 128;  // In a workgroup.
  int64_t max_groups = 65535;
  int64_t shared_bytes = 16384;
  int64_t max_buffer_range = int64_t{1} << 27;
  int64_t offset_alignment = 256;
  int max_bindings = 4;
  int push_words = 32;

  // Estimates, which only steer choices: the compute units, and the operations that one submission
  // may hold. A phone's GPU does that many in some milliseconds.
  int cores = 4;
  int64_t submission_work = int64_t{1} << 31;

  // Optional features.
  bool unified_memory = false;
  bool float_controls = false;
  bool storage8 = false;
  bool storage16 = false;
  bool int64 = false;
  bool dot_product = false;
  // Not 0 if a pipeline can demand full subgroups of this size, and shuffle in them.
  int subgroup_size = 0;
  // Not 0 if subgroups multiply float16 matrices of this shape into float32.
  struct {
    int m = 0;
    int n = 0;
    int k = 0;
  } matrix;
};

// What one dispatch asks of the device.
struct Demands {
  int threads = 0;
  int bindings = 0;
  int64_t shared_bytes = 0;
  int64_t largest_buffer = 0;  // In bytes.
  int64_t largest_index = 0;
  bool int64 = false;
};

// The limit that the demands break, as a reason to decline; or null.
const char* BrokenLimit(const Limits& limits, const Demands& demands);

}  // namespace tiercel::vulkan
