#pragma once

#include "dnn/vulkan/runtime/device.h"

namespace tiercel::vulkan {

// Runs a few small steps, which between them use each optional feature, on the device and on the
// reference kernels. Where they differ it fails, naming the GPU and the kernel. The device's cache
// remembers a pass, for that driver and those features.
Status CheckFirstUse(VulkanDevice& device);

}  // namespace tiercel::vulkan
