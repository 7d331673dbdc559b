#include "lite/model/devices.h"

#include <charconv>
#include <cstdio>
#include <string_view>

#include "dnn/core/interface_hash.h"
#include "dnn/cpu/algorithms.h"
#include "dnn/platform/library.h"

namespace tiercel::lite {
namespace {

Result<Owned<Device>> OpenCudaDevice(int ordinal, Allocator& host) {
  const char* failure = nullptr;
  void* symbol = platform::FindInOwnLibrary("tiercel_cuda", kOpenCudaDeviceSymbol, failure);
  if (symbol == nullptr) {
    return Error(StatusCode::kDevice, "this installation has no CUDA backend: %s", failure);
  }
  Owned<Device> device;
  Status status;
  reinterpret_cast<OpenDeviceFunction>(symbol)(kInterfaceHash, ordinal, host, device, status);
  TIERCEL_TRY(std::move(status));
  return device;
}

}  // namespace

Result<DeviceId> DeviceId::Parse(const char* name) {
  constexpr std::string_view kNumbered = "cuda:";
  const std::string_view text = name != nullptr ? name : "";
  DeviceId id;
  if (text.empty() || text == "cpu") return id;
  if (text == "cuda") {
    id.gpu_ = 0;
  } else if (text.starts_with(kNumbered)) {
    const char* end = text.data() + text.size();
    if (std::from_chars(text.data() + kNumbered.size(), end, id.gpu_).ptr != end) id.gpu_ = -1;
  }
  if (id.is_cpu()) {
    return Error(StatusCode::kInvalidArgument,
                 "expected the device cpu, cuda or cuda:N, found '%s'", name);
  }
  std::snprintf(id.name_, sizeof(id.name_), "cuda:%d", id.gpu_);
  return id;
}

Result<Owned<Device>> OpenDevice(const DeviceId& id, int threads, Allocator& host) {
  if (id.is_cpu()) return cpu::OpenDevice(host, threads);
  Result<Owned<Device>> device = OpenCudaDevice(id.gpu(), host);
  if (device.ok()) return device;
  return std::move(device).status().In("cannot use %s", id.name());
}

}  // namespace tiercel::lite
