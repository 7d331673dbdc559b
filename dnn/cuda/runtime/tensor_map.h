#pragma once

#include <cstdint>

#include "dnn/core/status.h"
#include "dnn/cuda/device/basics.h"
#include "dnn/cuda/runtime/driver.h"

namespace tiercel::cuda {

// Turns what one of the driver's cuTensorMapEncode functions gave into a map that TMA can use.
// `extent_bytes` is the distance from the tensor's first byte to the end of its last element.
Result<TensorMap> FinishTensorMap(const Driver& driver, CUresult result, const CUtensorMap& encoded,
                                  uint64_t extent_bytes);

}  // namespace tiercel::cuda
