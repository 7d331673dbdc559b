#pragma once

#include <cstdint>

#include "serialization/onnx/source.h"

namespace tiercel::onnx {

// The model's nodes, with those of its subgraphs and of each call of a function. It takes time in
// proportion to the file, and throws if the calls nest too deep or add too many.
int64_t CountExpandedNodes(const SourceModel& model);

}  // namespace tiercel::onnx
