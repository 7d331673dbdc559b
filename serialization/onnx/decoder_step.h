#pragma once

#include <string>

#include "serialization/onnx/importer.h"

namespace tiercel::onnx {

// Marks a GroupQueryAttention for the import below.
inline constexpr const char* kLeavesCacheToCaller = "<leaves its cache to the caller>";

// Imports a decoder for a caller that will give it a cache of another kind. Dimensions of one name
// are taken to be equal, and no sequence to be padded. Each GroupQueryAttention becomes a causal
// PackedAttention among the new tokens alone, which are still rotated for their true positions.
Result<graph::Graph> ImportDecoderStep(const std::string& path, ImportOptions options);

}  // namespace tiercel::onnx
