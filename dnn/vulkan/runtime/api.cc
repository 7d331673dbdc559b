#include "dnn/vulkan/runtime/api.h"

#include "dnn/platform/library.h"

namespace tiercel::vulkan {
namespace {

#if defined(_WIN32)
constexpr const char* kLoader = "vulkan-1.dll";
#elif defined(__ANDROID__)
constexpr const char* kLoader = "libvulkan.so";
#else
constexpr const char* kLoader = "libvulkan.so.1";
#endif

}  // namespace

Status Api::CreateInstance(VkInstance& instance) {
  const char* failure = "it lacks vkGetInstanceProcAddr";
  void* loader = platform::OpenLibrary(kLoader, failure);
  const auto find = reinterpret_cast<PFN_vkGetInstanceProcAddr>(
      loader != nullptr ? platform::FindSymbol(loader, "vkGetInstanceProcAddr") : nullptr);
  if (find == nullptr) {
    return Error(StatusCode::kDevice, "the Vulkan loader is not installed: %s", failure);
  }
  if (find(nullptr, "vkEnumerateInstanceVersion") == nullptr) {
    return Error(StatusCode::kDevice, "this system has Vulkan 1.0, and 1.1 is needed");
  }
  // The highest version that may be used; an older device is still accepted.
  const VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                         .pEngineName = "Tiercel",
                                         .apiVersion = VK_API_VERSION_1_3};
  const VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                     .pApplicationInfo = &application};
  const auto create = reinterpret_cast<PFN_vkCreateInstance>(find(nullptr, "vkCreateInstance"));
  VkInstance made = VK_NULL_HANDLE;
  TIERCEL_TRY(StatusOf(create(&info, nullptr, &made), "start"));
  instance = made;
#define TIERCEL_VULKAN_LOAD(name) name = reinterpret_cast<PFN_##name>(find(instance, #name));
  TIERCEL_VULKAN_INSTANCE_FUNCTIONS(TIERCEL_VULKAN_LOAD)
  TIERCEL_VULKAN_LOAD(vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR)
#undef TIERCEL_VULKAN_LOAD
  return {};
}

void Api::LoadDevice(VkDevice device) {
#define TIERCEL_VULKAN_LOAD(name) \
  name = reinterpret_cast<PFN_##name>(vkGetDeviceProcAddr(device, #name));
  TIERCEL_VULKAN_DEVICE_FUNCTIONS(TIERCEL_VULKAN_LOAD)
#undef TIERCEL_VULKAN_LOAD
}

Status StatusOf(VkResult result, const char* action) {
  const auto failed = [&](StatusCode code, const char* cause) {
    return Error(code, "Vulkan failed to %s: %s (VkResult %d)", action, cause, result);
  };
  switch (result) {
    case VK_SUCCESS:
    case VK_INCOMPLETE:
      return {};
    case VK_ERROR_OUT_OF_HOST_MEMORY:
      return failed(StatusCode::kOutOfMemory, "the host is out of memory");
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
    case VK_ERROR_TOO_MANY_OBJECTS:
      return failed(StatusCode::kOutOfMemory, "the GPU is out of memory");
    case VK_ERROR_DEVICE_LOST:
      return failed(StatusCode::kDevice, "the device was lost; load the model again");
    case VK_ERROR_INCOMPATIBLE_DRIVER:
      return failed(StatusCode::kDevice, "no Vulkan driver is installed");
    default:
      return failed(StatusCode::kDevice, "the driver reported an error");
  }
}

}  // namespace tiercel::vulkan
