#include "serialization/onnx/dimension_names.h"

#include <algorithm>

namespace tiercel::onnx {
namespace {

bool Attends(const SourceGraph& graph) {
  const auto holds_attention = [](const auto& attribute) {
    const auto* body = std::get_if<std::shared_ptr<SourceGraph>>(&attribute.second);
    return body != nullptr && Attends(**body);
  };
  return std::ranges::any_of(graph.nodes, [&](const SourceNode& node) {
    return node.op_type == "Softmax" || node.op_type.ends_with("Attention") ||
           std::ranges::any_of(node.attributes, holds_attention);
  });
}

bool IsTokens(const SourcePort& port) {
  constexpr DType kTypes[] = {DType::kInt64, DType::kInt32, DType::kBool};
  return port.dims && port.dims->size() == 2 && std::ranges::any_of(kTypes, [&](DType x) {
           return static_cast<int>(x) == port.onnx_type;
         });
}

}  // namespace

bool AttendsToTokens(const SourceModel& model) {
  const auto attends = [](const auto& function) { return Attends(function.second.body); };
  return std::ranges::any_of(model.graph.inputs, IsTokens) &&
         (Attends(model.graph) || std::ranges::any_of(model.functions, attends));
}

graph::Value* DimensionNames::AddInput(graph::Graph& graph, const SourcePort& port, DType type) {
  if (!port.dims) return graph.AddInput(port.name, type, port.dims);
  std::vector<graph::DeclaredDim> dims = *port.dims;
  std::vector<std::string> declared;
  for (graph::DeclaredDim& dim : dims) {
    const InputAxis at = {static_cast<int>(graph.inputs().size()),
                          static_cast<int>(declared.size())};
    declared.push_back(dim.name);
    const bool is_apart = !trusted_ || std::ranges::count(shared_, at, &SharedAxis::own) != 0;
    if (const int use = ++uses_[dim.name]; is_apart && (trusted_ || use > 1) && !dim.name.empty())
      dim.name += "#" + std::to_string(use);
  }
  graph::Value* value = graph.AddInput(port.name, type, dims);
  graph.last_input().dim_names = std::move(declared);
  return value;
}

}  // namespace tiercel::onnx
