#pragma once

#include <span>

#include "dnn/core/backend.h"
#include "lite/model/model.h"

namespace tiercel::lite {

// A kernel that runs `kernel` and then shows its operands to the Model's observer. `operands` are
// the inputs and then the outputs, with kUndefined for those that are not to be shown; they live in
// `pool`, as the result does.
Result<Kernel*> Observe(const Model& model, Kernel* kernel, const tiercel_step_info& info,
                        std::span<const TensorDesc> operands, BumpAllocator& pool);

}  // namespace tiercel::lite
