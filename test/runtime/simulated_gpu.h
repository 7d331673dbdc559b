#pragma once

#include <span>
#include <string>

#include "dnn/core/dtype.h"
#include "dnn/core/status.h"
#include "lite/model/devices.h"
#include "tiercel/tiercel.h"

namespace tiercel::test {

// Loads a file on a device that the runtime takes for a GPU, so that any machine tests those paths.
// Its memory is scrambled whenever the host could be looking, so a missing transfer gives a wrong
// answer. It is as particular as a real backend:
//   Map      any strides and types
//   MatMul   dense operands in the compute type, and no epilogue
//   a kRowsGemm group, in one kernel
// Everything else is declined.
Result<tiercel_model*> LoadSimulated(const std::string& bytes, Precision precision,
                                     std::span<const tiercel_operator* const> operators = {});

// That device, in the place of lite::OpenDevice.
Result<Owned<Device>> OpenSimulatedGpu(const lite::DeviceId& id, int threads, Allocator& host);

}  // namespace tiercel::test
