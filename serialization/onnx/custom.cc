#include "serialization/onnx/custom.h"

namespace tiercel::onnx {
namespace {

Tensor ToTensor(const std::string& name, const Attribute& attribute, Emitter& emit) {
  if (const auto* x = std::get_if<int64_t>(&attribute)) return emit.Number(DType::kInt64, *x);
  if (const auto* x = std::get_if<float>(&attribute)) return emit.Number(DType::kFloat32, *x);
  if (const auto* x = std::get_if<std::string>(&attribute)) return Strings(emit, {}, {*x});
  if (const auto* x = std::get_if<Ints>(&attribute)) return emit.List(*x);
  if (const auto* x = std::get_if<std::vector<float>>(&attribute)) return emit.Reals(*x);
  if (const auto* x = std::get_if<std::vector<std::string>>(&attribute))
    return Strings(emit, {std::ssize(*x)}, *x);
  if (const auto* x = std::get_if<SourceTensor>(&attribute)) return Binding(emit, *x).tensor();
  Unsupported("expected attribute '%s' of a custom operator to be numbers, strings or a tensor",
              name.c_str());
}

}  // namespace

Bindings LowerCustom(const SourceNode& node, const Scope& scope, const Bindings& inputs) {
  Emitter& emit = scope.emitter();
  graph::Graph& graph = emit.builder().graph();
  if (node.outputs.empty()) return {};
  emit.SetSource(SourceName(node));
  Tensors operands;
  for (const Binding& input : inputs) operands.push_back(input.tensor());
  Ints types;
  Ints ranks;
  for (const std::string& output : node.outputs) {
    const SourcePort* declared = scope.FindDeclared(output);
    if (declared != nullptr ? !declared->containers.empty() : inputs.empty()) {
      Unsupported("expected the model to declare output '%s' as a tensor", output.c_str());
    }
    types.push_back(
        static_cast<int64_t>(declared != nullptr ? TypeOf(*declared) : operands[0].type()));
    ranks.push_back(declared != nullptr && declared->dims ? std::ssize(*declared->dims) : -1);
  }
  Ints names;
  for (const auto& [name, attribute] : node.attributes) {
    const Attribute* given = scope.Resolve(attribute);
    if (given == nullptr) continue;
    names.push_back(graph.InternString(name));
    operands.push_back(ToTensor(name, *given, emit));
  }
  const Tensors outputs = emit.AddNode(
      CustomOp{graph.InternString(QualifiedType(node)), names, types, ranks}, operands);
  return {outputs.begin(), outputs.end()};
}

}  // namespace tiercel::onnx
