#include "dnn/gpu/plugin.h"

#include <cinttypes>

#include "dnn/core/interface_hash.h"

namespace tiercel::gpu {

Status OpenForRuntime(const char* library, uint64_t interface_hash,
                      FunctionRef<OpenedDevice()> open, Owned<Device>& device) {
  if (interface_hash != kInterfaceHash) {
    return Error(StatusCode::kDevice,
                 "%s is from another build of Tiercel: the hash of its interface is %016" PRIx64
                 ", and the runtime's is %016" PRIx64,
                 library, kInterfaceHash, interface_hash);
  }
  TIERCEL_ASSIGN(device, open());
  return {};
}

}  // namespace tiercel::gpu
