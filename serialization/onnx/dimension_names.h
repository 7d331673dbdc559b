#pragma once

#include <map>
#include <string>

#include "serialization/onnx/source.h"

// ONNX Runtime lets two dimensions of one name differ, and exporters call every first axis "batch".
// The graph takes symbols of one name to be equal where they are broadcast together, so a name is
// passed on as it is only where that is worth a refusal of the rare input that breaks it.

namespace tiercel::onnx {

// Whether the model takes a matrix of integers or bools, and has attention. Causal orders, caches
// and padding are found only if its ids, masks and caches are known to agree.
bool AttendsToTokens(const SourceModel& model);

class DimensionNames {
 public:
  explicit DimensionNames(bool trusted) : trusted_(trusted) {}

  // The port keeps the declared names either way.
  graph::Value* AddInput(graph::Graph& graph, const SourcePort& port, DType type);

 private:
  bool trusted_;
  std::map<std::string, int> uses_;
};

}  // namespace tiercel::onnx
