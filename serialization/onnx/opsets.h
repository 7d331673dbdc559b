#pragma once

#include <cstdint>
#include <string_view>

#include "serialization/onnx/importer.h"

namespace tiercel::onnx {

struct SourceModel;

struct KnownDomain {
  std::string_view name;
  int64_t newest_opset;
};

// Every domain that has a lowering. A later opset may give an operator another meaning with the
// same inputs and attributes, so read its changes before raising a number.
inline constexpr KnownDomain kKnownDomains[] = {
    {"ai.onnx", 29},        {"ai.onnx.ml", 5},
    {"ai.onnx.preview", 1}, {"ai.onnx.preview.training", 1},
    {"ai.tiercel", 1},      {"com.microsoft", 1},
};

// 0 for a domain that has no lowering.
int64_t NewestOpset(std::string_view domain);

// Throws, or tells the options' collector once for each domain, if a node is in a newer opset. An
// opset that is only imported does no harm, nor does that of a custom operator or a function.
void RequireKnownOpsets(const SourceModel& model, const ImportOptions& options);

}  // namespace tiercel::onnx
