#include "dnn/cuda/runtime/settings.h"

#include "dnn/gpu/settings.h"

namespace tiercel::cuda {

using gpu::ReadSetting;

Result<Settings> Settings::FromEnvironment() {
  Settings settings;
  TIERCEL_ASSIGN(settings.max_capability,
                 ReadSetting("TIERCEL_CUDA_MAX_CAPABILITY", kLowestCapability, kAnyLaterCapability,
                             settings.max_capability));
  TIERCEL_ASSIGN(settings.dependent_launch, ReadSetting("TIERCEL_CUDA_DEPENDENT_LAUNCH", 0, 1, 1));
  TIERCEL_ASSIGN(settings.graphs, ReadSetting("TIERCEL_CUDA_GRAPHS", 0, 1, 1));
  TIERCEL_ASSIGN(const int64_t megabytes,
                 ReadSetting("TIERCEL_CUDA_CACHE_MB", 1, 1 << 20,
                             static_cast<int>(settings.cache_bytes >> 20)));
  settings.cache_bytes = megabytes << 20;
  gpu::FindCacheFolder("TIERCEL_CUDA_CACHE", "cuda", settings.cache_folder);
  return settings;
}

}  // namespace tiercel::cuda
