#include "dnn/vulkan/runtime/settings.h"

#include "dnn/gpu/settings.h"

namespace tiercel::vulkan {
namespace {

template <class Feature>
Status Switch(const char* variable, Feature& feature) {
  TIERCEL_ASSIGN(const int on, gpu::ReadSetting(variable, 0, 1, 1));
  if (on == 0) feature = {};
  return {};
}

Status ReadMillions(const char* variable, int64_t& value) {
  TIERCEL_ASSIGN(const int64_t millions,
                 gpu::ReadSetting(variable, 1, 1 << 20, static_cast<int>(value >> 20)));
  value = millions << 20;
  return {};
}

}  // namespace

Result<Settings> Settings::FromEnvironment(const Limits& limits) {
  Settings settings = {limits};
  Limits& kept = settings.limits;
  TIERCEL_TRY(Switch("TIERCEL_VULKAN_COOPERATIVE_MATRICES", kept.matrix));
  TIERCEL_TRY(Switch("TIERCEL_VULKAN_DOT_PRODUCT", kept.dot_product));
  TIERCEL_TRY(Switch("TIERCEL_VULKAN_FLOAT_CONTROLS", kept.float_controls));
  TIERCEL_TRY(Switch("TIERCEL_VULKAN_INT64", kept.int64));
  TIERCEL_TRY(Switch("TIERCEL_VULKAN_STORAGE8", kept.storage8));
  TIERCEL_TRY(Switch("TIERCEL_VULKAN_STORAGE16", kept.storage16));
  TIERCEL_TRY(Switch("TIERCEL_VULKAN_SUBGROUPS", kept.subgroup_size));
  TIERCEL_TRY(Switch("TIERCEL_VULKAN_UNIFIED_MEMORY", kept.unified_memory));
  if (kept.subgroup_size == 0) kept.matrix = {};
  TIERCEL_TRY(ReadMillions("TIERCEL_VULKAN_SUBMISSION_MFLOP", kept.submission_work));
  TIERCEL_TRY(ReadMillions("TIERCEL_VULKAN_CACHE_MB", settings.cache_bytes));
  gpu::FindCacheFolder("TIERCEL_VULKAN_CACHE", "vulkan", settings.cache_folder);
  return settings;
}

}  // namespace tiercel::vulkan
