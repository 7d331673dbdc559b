#include "dnn/vulkan/runtime/adapter.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "dnn/core/inline_vector.h"
#include "dnn/core/vector.h"

namespace tiercel::vulkan {
namespace {

constexpr uint32_t kMaxListed = 64;

// The optional features and their properties. It points into itself.
struct Options {
  VkPhysicalDeviceFeatures2 core = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &storage16};
  VkPhysicalDevice16BitStorageFeatures storage16 = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_16BIT_STORAGE_FEATURES};
  VkPhysicalDevice8BitStorageFeatures storage8 = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_8BIT_STORAGE_FEATURES};
  VkPhysicalDeviceShaderFloat16Int8Features arithmetic = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES};
  VkPhysicalDeviceShaderIntegerDotProductFeatures dot = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES};
  VkPhysicalDeviceSubgroupSizeControlFeatures control = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES};
  VkPhysicalDeviceVulkanMemoryModelFeatures model = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_MEMORY_MODEL_FEATURES};
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR};

  VkPhysicalDeviceProperties2 properties = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                            &subgroups};
  VkPhysicalDeviceSubgroupProperties subgroups = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES};
  VkPhysicalDeviceSubgroupSizeControlProperties sizes = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES};
  VkPhysicalDeviceFloatControlsProperties floats = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FLOAT_CONTROLS_PROPERTIES};
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
  VkPhysicalDeviceShaderCoreProperties2AMD amd = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD};
  VkPhysicalDeviceShaderCoreBuiltinsPropertiesARM arm = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_BUILTINS_PROPERTIES_ARM};

  InlineVector<const char*, 16> extensions;
};

void Chain(void*& head, void* structure) {
  if (structure == nullptr) return;
  void* rest = std::exchange(head, structure);
  static_cast<VkBaseOutStructure*>(structure)->pNext = static_cast<VkBaseOutStructure*>(rest);
}

Status ReadOptions(const Api& api, VkPhysicalDevice device, Allocator& host, Options& options) {
  uint32_t count = 0;
  Vector<VkExtensionProperties> offered(host);
  TIERCEL_TRY(StatusOf(api.vkEnumerateDeviceExtensionProperties(device, nullptr, &count, nullptr),
                       "list extensions"));
  TIERCEL_TRY(offered.Resize(count));
  TIERCEL_TRY(
      StatusOf(api.vkEnumerateDeviceExtensionProperties(device, nullptr, &count, offered.data()),
               "list extensions"));
  const struct {
    const char* name;
    void* features;
    void* properties;
  } wanted[] = {{"VK_KHR_8bit_storage", &options.storage8},
                {"VK_KHR_cooperative_matrix", &options.matrices},
                {"VK_KHR_portability_subset"},
                {"VK_KHR_shader_float16_int8", &options.arithmetic},
                {"VK_KHR_shader_float_controls", nullptr, &options.floats},
                {"VK_KHR_shader_integer_dot_product", &options.dot},
                {"VK_KHR_vulkan_memory_model", &options.model},
                {"VK_EXT_subgroup_size_control", &options.control, &options.sizes},
                {"VK_AMD_shader_core_properties", nullptr, nullptr},
                {"VK_AMD_shader_core_properties2", nullptr, &options.amd},
                {"VK_ARM_shader_core_builtins", nullptr, &options.arm},
                {"VK_NV_shader_sm_builtins", nullptr, &options.nvidia}};
  for (const auto& each : wanted) {
    if (std::ranges::none_of(offered, [&](const VkExtensionProperties& extension) {
          return std::strcmp(extension.extensionName, each.name) == 0;
        })) {
      continue;
    }
    options.extensions.push_back(each.name);
    Chain(options.core.pNext, each.features);
    Chain(options.properties.pNext, each.properties);
  }
  api.vkGetPhysicalDeviceFeatures2(device, &options.core);
  api.vkGetPhysicalDeviceProperties2(device, &options.properties);
  // The others, such as checked accesses, would only cost time.
  options.core.features = {.shaderInt64 = options.core.features.shaderInt64};
  options.matrices.cooperativeMatrixRobustBufferAccess = VK_FALSE;
  return {};
}

// The largest shape up to 16 on each side.
void FindMatrixShape(const Api& api, VkPhysicalDevice device, Limits& limits) {
  VkCooperativeMatrixPropertiesKHR shapes[kMaxListed];
  std::ranges::fill(shapes, VkCooperativeMatrixPropertiesKHR{
                                VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR});
  uint32_t count = kMaxListed;
  if (api.vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR(device, &count, shapes) < 0) return;
  const auto fits = [](uint32_t size) { return size == 8 || size == 16; };
  for (const VkCooperativeMatrixPropertiesKHR& shape : std::span(shapes, count)) {
    const auto [m, n, k] = limits.matrix;
    if (shape.scope == VK_SCOPE_SUBGROUP_KHR && shape.AType == VK_COMPONENT_TYPE_FLOAT16_KHR &&
        shape.BType == shape.AType && shape.CType == VK_COMPONENT_TYPE_FLOAT32_KHR &&
        shape.ResultType == shape.CType && fits(shape.MSize) && fits(shape.NSize) &&
        fits(shape.KSize) &&
        static_cast<int>(shape.MSize * shape.NSize * shape.KSize) > m * n * k) {
      limits.matrix = {static_cast<int>(shape.MSize), static_cast<int>(shape.NSize),
                       static_cast<int>(shape.KSize)};
    }
  }
}

Limits LimitsOf(const Options& options) {
  const VkPhysicalDeviceLimits& given = options.properties.properties.limits;
  const bool discrete =
      options.properties.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  Limits limits;
  uint32_t threads =
      std::min({given.maxComputeWorkGroupInvocations, given.maxComputeWorkGroupSize[0], 1024u});
  limits.max_groups = given.maxComputeWorkGroupCount[0];
  limits.shared_bytes = given.maxComputeSharedMemorySize;
  limits.max_buffer_range = given.maxStorageBufferRange;
  limits.offset_alignment = std::max<int64_t>(given.minStorageBufferOffsetAlignment, 16);
  limits.max_bindings = std::min<uint32_t>(given.maxPerStageDescriptorStorageBuffers, kMaxBindings);
  limits.push_words = std::min<uint32_t>(given.maxPushConstantsSize / 4, kMaxPushWords);
  const uint32_t cores = std::max({options.nvidia.shaderSMCount, options.amd.activeComputeUnitCount,
                                   options.arm.shaderCoreCount});
  limits.cores = cores != 0 ? static_cast<int>(cores) : discrete ? 32 : 8;
  if (discrete) limits.submission_work = int64_t{limits.cores} << 30;
  limits.unified_memory = !discrete;
  limits.float_controls = options.floats.shaderSignedZeroInfNanPreserveFloat32;
  limits.storage8 = options.storage8.storageBuffer8BitAccess;
  limits.storage16 = options.storage16.storageBuffer16BitAccess;
  limits.int64 = options.core.features.shaderInt64;
  limits.dot_product = options.dot.shaderIntegerDotProduct;
  if (options.control.subgroupSizeControl && options.control.computeFullSubgroups &&
      (options.sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 &&
      (options.subgroups.supportedOperations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT) != 0) {
    const uint64_t size = options.subgroups.subgroupSize;
    const uint64_t most = size * options.sizes.maxComputeWorkgroupSubgroups;
    if (most >= 128) {
      limits.subgroup_size = static_cast<int>(size);
      threads = std::min<uint64_t>(threads, most);
    }
  }
  limits.max_threads = static_cast<int>(std::bit_floor(threads));
  return limits;
}

}  // namespace

int ChooseAdapter(std::span<const VkPhysicalDeviceType> types, int ordinal) {
  const bool only_software =
      std::ranges::count(types, VK_PHYSICAL_DEVICE_TYPE_CPU) == std::ssize(types);
  for (const VkPhysicalDeviceType type :
       {VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU,
        VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU,
        only_software ? VK_PHYSICAL_DEVICE_TYPE_CPU : VK_PHYSICAL_DEVICE_TYPE_OTHER}) {
    for (int i = 0; i < std::ssize(types); ++i) {
      if (types[i] == type && ordinal-- == 0) return i;
    }
  }
  return -1;
}

Result<Adapter> Adapter::Find(const Api& api, VkInstance instance, int ordinal) {
  VkPhysicalDevice devices[kMaxListed];
  VkPhysicalDeviceType types[kMaxListed];
  uint32_t count = kMaxListed;
  TIERCEL_TRY(StatusOf(api.vkEnumeratePhysicalDevices(instance, &count, devices), "find a GPU"));
  Adapter adapter;
  for (uint32_t i = 0; i < count; ++i) {
    api.vkGetPhysicalDeviceProperties(devices[i], &adapter.properties);
    types[i] = adapter.properties.deviceType;
  }
  const int index = ChooseAdapter({types, count}, ordinal);
  if (index < 0) {
    int usable = 0;
    while (ChooseAdapter({types, count}, usable) >= 0) ++usable;
    return Error(StatusCode::kDevice, "there is no such GPU: Vulkan sees %d", usable);
  }
  adapter.handle = devices[index];
  api.vkGetPhysicalDeviceProperties(adapter.handle, &adapter.properties);
  api.vkGetPhysicalDeviceMemoryProperties(adapter.handle, &adapter.memory);
  VkQueueFamilyProperties families[kMaxListed];
  count = kMaxListed;
  api.vkGetPhysicalDeviceQueueFamilyProperties(adapter.handle, &count, families);
  const auto* family = std::find_if(families, families + count, [](const auto& each) {
    return (each.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0;
  });
  if (adapter.properties.apiVersion < VK_API_VERSION_1_1 || family == families + count) {
    return Error(StatusCode::kDevice, "%s lacks Vulkan 1.1 or a compute queue",
                 adapter.properties.deviceName);
  }
  adapter.queue_family = family - families;
  adapter.timestamp_bits = family->timestampValidBits;
  return adapter;
}

Status Adapter::CreateDevice(const Api& api, Allocator& host, VkDevice& device) {
  Options options;
  TIERCEL_TRY(ReadOptions(api, handle, host, options));
  limits = LimitsOf(options);
  if (options.matrices.cooperativeMatrix && options.model.vulkanMemoryModel &&
      options.arithmetic.shaderFloat16 && limits.subgroup_size != 0) {
    FindMatrixShape(api, handle, limits);
  }
  const float priority = 0.5;
  const VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                         .queueFamilyIndex = queue_family,
                                         .queueCount = 1,
                                         .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
      .pNext = &options.core,
      .queueCreateInfoCount = 1,
      .pQueueCreateInfos = &queue,
      .enabledExtensionCount = static_cast<uint32_t>(options.extensions.size()),
      .ppEnabledExtensionNames = options.extensions.data()};
  VkDevice made = VK_NULL_HANDLE;
  TIERCEL_TRY(StatusOf(api.vkCreateDevice(handle, &info, nullptr, &made), "open the GPU"));
  device = made;
  return {};
}

}  // namespace tiercel::vulkan
