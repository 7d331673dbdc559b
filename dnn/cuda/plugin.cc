#include <cinttypes>
#include <type_traits>

#include "dnn/core/backend.h"
#include "dnn/cuda/algorithms.h"

// The function that libtiercel_cuda.so exports, to lite/model/devices.cc.

extern "C" [[gnu::visibility("default")]] void tiercel_cuda_open_device(
    uint64_t abi, int ordinal, tiercel::Allocator& host, tiercel::Owned<tiercel::Device>& device,
    tiercel::Status& status) {
  if (abi != tiercel::kBackendAbi) {
    status = Error(tiercel::StatusCode::kDevice,
                   "libtiercel_cuda.so is from another release of Tiercel: its interface is "
                   "version %" PRIu64 ", and the runtime's is %" PRIu64,
                   tiercel::kBackendAbi, abi);
    return;
  }
  auto opened = tiercel::cuda::OpenDevice(ordinal, host);
  if (opened.ok()) {
    device = *std::move(opened);
    status = {};
  } else {
    status = std::move(opened).status();
  }
}

static_assert(std::is_same_v<decltype(&tiercel_cuda_open_device), tiercel::OpenDeviceFunction>);
