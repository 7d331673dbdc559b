#include "lite/devices.h"

#include <dlfcn.h>

#include <charconv>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "dnn/cpu/device.h"

namespace tiercel::lite {
namespace {

constexpr const char* kCudaLibrary = "libtiercel_cuda.so";

// Looks beside the library or program that holds this code, in that program's ../lib, and then
// where the dynamic loader does.
void* OpenCudaLibrary() {
  Dl_info self = {};
  const bool in_library = dladdr(reinterpret_cast<void*>(&OpenCudaLibrary), &self) != 0 &&
                          std::strstr(self.dli_fname, ".so") != nullptr;
  char folder[PATH_MAX];
  if (realpath(in_library ? self.dli_fname : "/proc/self/exe", folder) != nullptr) {
    *std::strrchr(folder, '/') = '\0';
    for (const char* step : {"", "/../lib"}) {
      char path[PATH_MAX + 32];
      std::snprintf(path, sizeof(path), "%s%s/%s", folder, step, kCudaLibrary);
      if (void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL)) return library;
    }
  }
  return dlopen(kCudaLibrary, RTLD_NOW | RTLD_LOCAL);
}

Result<void*> FindCudaSymbol(const char* name) {
  void* library = OpenCudaLibrary();
  void* symbol = library != nullptr ? dlsym(library, name) : nullptr;
  if (symbol == nullptr) {
    return Error(StatusCode::kDevice, "this installation has no CUDA backend: %s", dlerror());
  }
  return symbol;
}

Result<Owned<Device>> OpenCudaDevice(int ordinal, Allocator& host) {
  TIERCEL_ASSIGN(void* symbol, FindCudaSymbol(kOpenCudaDeviceSymbol));
  Owned<Device> device;
  Status status;
  reinterpret_cast<OpenDeviceFunction>(symbol)(kBackendAbi, ordinal, host, device, status);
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

Status TuneDevice(Device& device, FunctionRef<Result<double>()> measure,
                  FunctionRef<void(size_t, size_t)> report) {
  if (device.is_host()) return {};
  using Tune = void (*)(Device&, decltype(measure), decltype(report), Status&);
  TIERCEL_ASSIGN(void* symbol, FindCudaSymbol("tiercel_cuda_tune"));
  Status status;
  reinterpret_cast<Tune>(symbol)(device, measure, report, status);
  return status;
}

}  // namespace tiercel::lite
