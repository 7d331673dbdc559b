#pragma once

#include "onnx/onnx-ml.pb.h"
#include "serialization/onnx/source.h"

namespace tiercel::onnx {

// These take the raw data out of the message.
SourceTensor ParseTensor(::onnx::TensorProto& proto, ExternalFiles& external);
SourceTensor ParseTensor(::onnx::SparseTensorProto& proto, ExternalFiles& external);

}  // namespace tiercel::onnx
