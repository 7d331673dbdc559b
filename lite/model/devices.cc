#include "lite/model/devices.h"

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <string_view>

#include "dnn/core/interface_hash.h"
#include "dnn/cpu/algorithms.h"
#include "dnn/platform/library.h"

namespace tiercel::lite {

struct GpuBackend {
  const char* name;  // As a device.
  const char* title;
  const char* library;
  const char* symbol;  // Of its OpenDeviceFunction.
};

namespace {

constexpr GpuBackend kBackends[] = {
    {"cuda", "CUDA", "tiercel_cuda", kOpenCudaDeviceSymbol},
    {"vulkan", "Vulkan", "tiercel_vulkan", "tiercel_vulkan_open_device"}};

Result<Owned<Device>> OpenGpu(const GpuBackend& backend, int ordinal, Allocator& host) {
  const char* failure = nullptr;
  void* symbol = platform::FindInOwnLibrary(backend.library, backend.symbol, failure);
  if (symbol == nullptr) {
    return Error(StatusCode::kDevice, "this installation has no %s backend: %s", backend.title,
                 failure);
  }
  Owned<Device> device;
  Status status;
  reinterpret_cast<OpenDeviceFunction>(symbol)(kInterfaceHash, ordinal, host, device, status);
  TIERCEL_TRY(std::move(status));
  return device;
}

}  // namespace

Result<DeviceId> DeviceId::Parse(const char* name) {
  const std::string_view text = name != nullptr ? name : "";
  DeviceId id;
  if (text.empty() || text == "cpu") return id;
  const char* end = text.data() + text.size();
  const char* colon = std::find(text.data(), end, ':');
  for (const GpuBackend& backend : kBackends) {
    if (std::string_view(text.data(), colon) == backend.name) id.backend_ = &backend;
  }
  if (colon == end) {
    id.gpu_ = 0;
  } else if (std::from_chars(colon + 1, end, id.gpu_).ptr != end) {
    id.gpu_ = -1;
  }
  if (id.is_cpu() || id.gpu_ < 0) {
    return Error(StatusCode::kInvalidArgument,
                 "expected the device cpu, cuda, cuda:N, vulkan or vulkan:N, found '%s'", name);
  }
  std::snprintf(id.name_, sizeof(id.name_), "%s:%d", id.backend_->name, id.gpu_);
  return id;
}

bool DeviceId::is_cuda() const { return backend_ == &kBackends[0]; }

Result<Owned<Device>> OpenDevice(const DeviceId& id, int threads, Allocator& host) {
  if (id.is_cpu()) return cpu::OpenDevice(host, threads);
  Result<Owned<Device>> device = OpenGpu(*id.backend(), id.gpu(), host);
  if (device.ok()) return device;
  return std::move(device).status().In("cannot use %s", id.name());
}

}  // namespace tiercel::lite
