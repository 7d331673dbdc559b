#pragma once

#include <span>

#include "dnn/core/allocator.h"
#include "dnn/vulkan/runtime/api.h"
#include "dnn/vulkan/runtime/limits.h"

// Choosing a physical device, and finding out what it can do.

namespace tiercel::vulkan {

// The index of the device that "vulkan:ordinal" names, or -1. Discrete GPUs come first, and then
// integrated ones. A software device counts only if there is no other kind.
int ChooseAdapter(std::span<const VkPhysicalDeviceType> types, int ordinal);

struct Adapter {
  static Result<Adapter> Find(const Api& api, VkInstance instance, int ordinal);
  // Makes a logical device with one compute queue and every feature that `limits` then reports.
  Status CreateDevice(const Api& api, Allocator& host, VkDevice& device);

  VkPhysicalDevice handle = VK_NULL_HANDLE;
  VkPhysicalDeviceProperties properties = {};
  VkPhysicalDeviceMemoryProperties memory = {};
  uint32_t queue_family = 0;
  uint32_t timestamp_bits = 0;
  Limits limits;
};

}  // namespace tiercel::vulkan
