#pragma once

#include "onnx/onnx-ml.pb.h"
#include "serialization/onnx/source.h"

namespace tiercel::onnx {

// These take the raw data out of the message.
SourceTensor ParseTensor(::onnx::TensorProto& proto, ExternalFiles& external);
// The dense tensor's elements are taken from `elements_left`, to which its values first add.
SourceTensor ParseTensor(::onnx::SparseTensorProto& proto, ExternalFiles& external,
                         int64_t& elements_left);

}  // namespace tiercel::onnx
