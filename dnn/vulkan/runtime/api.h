#pragma once

#include <vulkan/vulkan_core.h>

#include "dnn/core/status.h"

// The Vulkan functions that the backend calls. It links none of them.

#define TIERCEL_VULKAN_INSTANCE_FUNCTIONS(X) \
  X(vkDestroyInstance)                       \
  X(vkCreateDevice)                          \
  X(vkEnumerateDeviceExtensionProperties)    \
  X(vkEnumeratePhysicalDevices)              \
  X(vkGetDeviceProcAddr)                     \
  X(vkGetPhysicalDeviceFeatures2)            \
  X(vkGetPhysicalDeviceMemoryProperties)     \
  X(vkGetPhysicalDeviceProperties)           \
  X(vkGetPhysicalDeviceProperties2)          \
  X(vkGetPhysicalDeviceQueueFamilyProperties)

#define TIERCEL_VULKAN_DEVICE_FUNCTIONS(X) \
  X(vkDestroyDevice)                       \
  X(vkAllocateCommandBuffers)              \
  X(vkAllocateDescriptorSets)              \
  X(vkAllocateMemory)                      \
  X(vkBeginCommandBuffer)                  \
  X(vkBindBufferMemory)                    \
  X(vkCmdBindDescriptorSets)               \
  X(vkCmdBindPipeline)                     \
  X(vkCmdCopyBuffer)                       \
  X(vkCmdDispatch)                         \
  X(vkCmdPipelineBarrier)                  \
  X(vkCmdPushConstants)                    \
  X(vkCmdResetQueryPool)                   \
  X(vkCmdWriteTimestamp)                   \
  X(vkCreateBuffer)                        \
  X(vkCreateCommandPool)                   \
  X(vkCreateComputePipelines)              \
  X(vkCreateDescriptorPool)                \
  X(vkCreateDescriptorSetLayout)           \
  X(vkCreateFence)                         \
  X(vkCreatePipelineCache)                 \
  X(vkCreatePipelineLayout)                \
  X(vkCreateQueryPool)                     \
  X(vkCreateShaderModule)                  \
  X(vkDestroyBuffer)                       \
  X(vkDestroyCommandPool)                  \
  X(vkDestroyDescriptorPool)               \
  X(vkDestroyDescriptorSetLayout)          \
  X(vkDestroyFence)                        \
  X(vkDestroyPipeline)                     \
  X(vkDestroyPipelineCache)                \
  X(vkDestroyPipelineLayout)               \
  X(vkDestroyQueryPool)                    \
  X(vkDestroyShaderModule)                 \
  X(vkEndCommandBuffer)                    \
  X(vkFreeCommandBuffers)                  \
  X(vkFreeMemory)                          \
  X(vkGetBufferMemoryRequirements)         \
  X(vkGetDeviceQueue)                      \
  X(vkGetFenceStatus)                      \
  X(vkGetPipelineCacheData)                \
  X(vkGetQueryPoolResults)                 \
  X(vkMapMemory)                           \
  X(vkQueueSubmit)                         \
  X(vkQueueWaitIdle)                       \
  X(vkResetCommandBuffer)                  \
  X(vkResetDescriptorPool)                 \
  X(vkResetFences)                         \
  X(vkUpdateDescriptorSets)                \
  X(vkWaitForFences)

namespace tiercel::vulkan {

struct Api {
  // Opens the system's loader, and makes an instance of Vulkan 1.1 or later.
  Status CreateInstance(VkInstance& instance);
  void LoadDevice(VkDevice device);

#define TIERCEL_VULKAN_MEMBER(name) PFN_##name name = nullptr;
  TIERCEL_VULKAN_INSTANCE_FUNCTIONS(TIERCEL_VULKAN_MEMBER)
  TIERCEL_VULKAN_DEVICE_FUNCTIONS(TIERCEL_VULKAN_MEMBER)
  // Null where no driver has it.
  TIERCEL_VULKAN_MEMBER(vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR)
#undef TIERCEL_VULKAN_MEMBER
};

// `action` completes "Vulkan failed to".
Status StatusOf(VkResult result, const char* action);

}  // namespace tiercel::vulkan
