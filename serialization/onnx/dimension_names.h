#pragma once

#include <map>
#include <span>
#include <string>

#include "serialization/onnx/shared_inputs.h"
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
  // The `shared` axes are not trusted in any case.
  DimensionNames(bool trusted, std::span<const SharedAxis> shared)
      : trusted_(trusted), shared_(shared) {}

  // The port keeps the declared names either way.
  graph::Value* AddInput(graph::Graph& graph, const SourcePort& port, DType type);

 private:
  bool trusted_;
  std::span<const SharedAxis> shared_;
  std::map<std::string, int> uses_;
};

}  // namespace tiercel::onnx
