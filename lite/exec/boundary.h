#pragma once

#include "lite/model/tensor.h"
#include "lite/state/run_store.h"

// Translates a caller's strings and containers to a run's numbers and handles, and back.

namespace tiercel::lite {

// Refuses a tensor that is neither on the host nor on the model's device.
Status CheckDevice(const Model& model, const Tensor& tensor);

// For an input whose type is opaque. The result lies in the store. `given` is null for an optional
// that was left out, and may be an optional's value instead of the optional.
Result<TensorRef> ImportValue(const Tensor* given, const format::ValueInfo& declared,
                              const Transfers& transfers, RunStore& store);

// A new host Tensor, for an output whose type is opaque.
Result<Shared<Tensor>> ExportValue(const TensorRef& value, const format::ValueInfo& declared,
                                   const Transfers& transfers, RunStore& store);

// A new host Tensor with the elements of a dense host tensor, strings as their text.
Result<Shared<Tensor>> CopyToTensor(const TensorRef& value, const Model& model,
                                    const StringTable& strings);

}  // namespace tiercel::lite
