#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <functional>

#include "dnn/vulkan/algorithms.h"

namespace tiercel::vulkan {

using Narrowing = std::function<void(Limits&)>;

// Opens the first GPU with no cache, under the environment's settings and then `narrow`.
inline Owned<VulkanDevice> OpenForTest(
    Allocator& host, const Narrowing& narrow = [](Limits&) {},
    std::span<const Algorithm> algorithms = AllAlgorithms(), const std::string& cache = "") {
  const auto configure = [&](const Limits& limits) -> Result<Settings> {
    TIERCEL_ASSIGN(Settings settings, Settings::FromEnvironment(limits));
    narrow(settings.limits);
    settings.cache_folder[cache.copy(settings.cache_folder, PATH_MAX - 1)] = '\0';
    return settings;
  };
  Result<Owned<VulkanDevice>> device = VulkanDevice::Open(0, configure, algorithms, host);
  EXPECT_TRUE(device.ok()) << device.status().message();
  return device.ok() ? *std::move(device) : Owned<VulkanDevice>();
}

}  // namespace tiercel::vulkan
