#pragma once

#include <span>

#include "dnn/vulkan/runtime/device.h"

namespace tiercel::vulkan {

// Every algorithm of the Vulkan backend, in order of preference.
std::span<const Algorithm> AllAlgorithms();

// Opens a GPU with all the algorithms and the environment's settings, if it passes CheckFirstUse.
Result<Owned<VulkanDevice>> OpenDevice(int ordinal, Allocator& host);

}  // namespace tiercel::vulkan
