#pragma once

#include <cstdint>

#include "dnn/core/backend.h"

namespace tiercel::gpu {

using OpenedDevice = Result<Owned<Device>>;

// The body of a backend library's OpenDeviceFunction. It calls `open` only for a runtime that was
// built with the library's own interface.
Status OpenForRuntime(const char* library, uint64_t interface_hash,
                      FunctionRef<OpenedDevice()> open, Owned<Device>& device);

}  // namespace tiercel::gpu
