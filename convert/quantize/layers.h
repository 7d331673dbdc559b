#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "dnn/core/dtype.h"
#include "graph/ir/graph.h"

// Like the rest of this folder, these throw lowering::Failure.

namespace tiercel::quantize {

enum class Method : uint8_t { kStaticInt8, kDynamicInt8, kInt4 };

struct Options {
  Method method = Method::kStaticInt8;
  int block_size = 0;                    // 0 leaves it to each layer.
  std::vector<std::string> float_nodes;  // Names or shell patterns.
  Precision precision = Precision::kFp32;
  int threads = 0;
  double max_error = 0;            // The budget. May be infinite.
  bool may_go_unmeasured = false;  // Whether the budget holds only if there are samples.
};

// What became of a heavy step; see tiercel_quantized_step.
struct Outcome {
  std::string name;
  const char* op;
  const char* type;
  const char* reason = "";
  int64_t weight_count = 0;
  double weight_error = 0;
  double input_error = 0;
  double output_error = 0;
};

// A MatMul or Conv, an attention, or a look-up in an embedding table.
struct Layer {
  bool IsWanted() const { return outcome.reason[0] == '\0'; }
  bool IsTable() const { return node->As<GatherOp>() != nullptr; }
  graph::Value* weights() const { return node->input(IsTable() ? 0 : 1); }

  graph::Node* node;
  Outcome outcome;
  std::vector<float> importance = {};  // Empty, or what an error costs in each row of its weights.
};

// In the order in which they run, each with the reason, if there is one, for leaving it as it is.
// The graph has been through graph::Simplify.
std::vector<Layer> FindLayers(const graph::Graph& graph, const Options& options);

// The steps that look up its columns. A table that is tied to a model's last layer has a token in
// each.
std::vector<graph::Node*> LookupsIn(const graph::Value& matrix);

// A float constant's elements, which lie in `storage` if they had to be widened.
std::span<const float> FloatsOf(const graph::Value& constant, std::vector<float>& storage);

}  // namespace tiercel::quantize
