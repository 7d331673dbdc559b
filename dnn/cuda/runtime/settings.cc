#include "dnn/cuda/runtime/settings.h"

#include <charconv>
#include <cstdio>
#include <cstring>
#include <span>

#include "dnn/platform/process.h"

namespace tiercel::cuda {
namespace {

Result<int> ReadSetting(const char* name, int lowest, int highest, int usual) {
  const char* text = platform::EnvironmentVariable(name);
  if (text == nullptr) return usual;
  const char* end = text + std::strlen(text);
  int value = -1;
  if (std::from_chars(text, end, value).ptr != end || value < lowest || value > highest) {
    return Error(StatusCode::kInvalidArgument, "%s must be a whole number from %d to %d, not '%s'",
                 name, lowest, highest, text);
  }
  return value;
}

void FindCacheFolder(std::span<char> folder) {
  constexpr const char* kPlaces[][2] = {{"TIERCEL_CUDA_CACHE", ""},
                                        {"XDG_CACHE_HOME", "/tiercel/cuda"},
                                        {"HOME", "/.cache/tiercel/cuda"}};
  for (const auto& [variable, below] : kPlaces) {
    const char* base = platform::EnvironmentVariable(variable);
    if (base == nullptr) continue;
    if (std::strcmp(base, "none") != 0) {
      std::snprintf(folder.data(), folder.size(), "%s%s", base, below);
    }
    return;
  }
}

}  // namespace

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
  FindCacheFolder(settings.cache_folder);
  return settings;
}

}  // namespace tiercel::cuda
