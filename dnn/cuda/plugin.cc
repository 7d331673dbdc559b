#include "dnn/gpu/plugin.h"

#include <type_traits>

#include "dnn/core/backend.h"
#include "dnn/cuda/algorithms.h"

// The function that libtiercel_cuda.so exports, to lite/model/devices.cc.

extern "C" [[gnu::visibility("default")]] void tiercel_cuda_open_device(
    uint64_t interface_hash, int ordinal, tiercel::Allocator& host,
    tiercel::Owned<tiercel::Device>& device, tiercel::Status& status) {
  status = tiercel::gpu::OpenForRuntime(
      "libtiercel_cuda.so", interface_hash,
      [&]() -> tiercel::gpu::OpenedDevice {
        TIERCEL_ASSIGN(auto opened, tiercel::cuda::OpenDevice(ordinal, host));
        return opened;
      },
      device);
}

static_assert(std::is_same_v<decltype(&tiercel_cuda_open_device), tiercel::OpenDeviceFunction>);
