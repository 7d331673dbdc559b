// How a Scope goes on past a node that fails.

#include <algorithm>

#include "serialization/lowering/blocker_collector.h"
#include "serialization/onnx/operators.h"
#include "serialization/onnx/scope.h"

namespace tiercel::onnx {
namespace {

// Whether a stand-in can be made from the declaration alone.
bool IsPlainTensor(const SourcePort* port) {
  if (port == nullptr || !port->containers.empty() || !port->dims || port->dims->size() > kMaxRank)
    return false;
  Dims sizes;
  for (const graph::DeclaredDim& dim : *port->dims) sizes.push_back(std::max<int64_t>(dim.size, 1));
  const auto type = static_cast<DType>(port->onnx_type);
  return IsValidShape(sizes) && port->onnx_type < kHandleTypeStep && IsValid(type);
}

}  // namespace

void Scope::TryLowerNode(const SourceNode& node, int64_t opset) {
  const graph::Value* first_input = nullptr;
  const auto describe = [&](const Failure& failure) {
    Blocker blocker = {SourceName(node), QualifiedType(node), opset};
    for (const std::string& name : node.inputs) {
      const Binding* input = TryToFind(name);
      graph::Value* value = input != nullptr ? input->value() : nullptr;
      if (value == nullptr) continue;
      if (first_input == nullptr) first_input = value;
      // Several names can stand for one value.
      value->name = name;
      blocker.inputs.push_back(emitter_.Wrap(value).Describe());
    }
    blocker.certain = failure.message.find("attribute '") != std::string::npos ||
                      (FindOperator(node.domain, node.op_type) == nullptr &&
                       !model_.functions.contains({node.domain, node.op_type, node.overload}));
    return blocker;
  };
  BlockerCollector& collector = *options_.collector;
  if (collector.Try(node.inputs, node.outputs, [&] { LowerNode(node, opset); }, describe)) return;
  graph::Graph& graph = emitter_.builder().graph();
  for (const std::string& name : node.outputs) {
    if (name.empty() || Defines(name)) continue;
    const SourcePort* declared = FindDeclared(name);
    Define(name, IsPlainTensor(declared)
                     ? emitter_.Wrap(graph.AddInput(name, TypeOf(*declared), declared->dims))
                     : collector.Guess(emitter_, name, first_input));
  }
}

}  // namespace tiercel::onnx
