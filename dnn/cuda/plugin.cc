#include <cinttypes>
#include <type_traits>

#include "dnn/core/backend.h"
#include "dnn/core/interface_hash.h"
#include "dnn/cuda/algorithms.h"

// The function that libtiercel_cuda.so exports, to lite/model/devices.cc.

extern "C" [[gnu::visibility("default")]] void tiercel_cuda_open_device(
    uint64_t interface_hash, int ordinal, tiercel::Allocator& host,
    tiercel::Owned<tiercel::Device>& device, tiercel::Status& status) {
  if (interface_hash != tiercel::kInterfaceHash) {
    status = Error(tiercel::StatusCode::kDevice,
                   "libtiercel_cuda.so is from another build of Tiercel: the hash of its "
                   "interface is %016" PRIx64 ", and the runtime's is %016" PRIx64,
                   tiercel::kInterfaceHash, interface_hash);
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
