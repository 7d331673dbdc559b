#include "serialization/onnx/scope.h"

#include <algorithm>

#include "serialization/lowering/blocker_collector.h"
#include "serialization/lowering/limits.h"
#include "serialization/onnx/custom.h"
#include "serialization/onnx/operators.h"
#include "serialization/onnx/opsets.h"
#include "serialization/onnx/ranks.h"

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

void Scope::Define(const std::string& name, const Binding& binding) {
  if (!names_.emplace(name, binding).second) {
    Invalid("expected each name to be defined once, found '%s' again", name.c_str());
  }
  if (graph::Value* value = binding.value(); value != nullptr && value->name.empty()) {
    value->name = name;
  }
}

void Scope::DefineInitializers(const SourceGraph& graph) {
  for (const auto& [name, tensor] : graph.initializers) {
    Within("initializer '" + name + "'", [&] { Define(name, Binding(emitter_, tensor)); });
  }
}

const Binding* Scope::TryToFind(const std::string& name) const {
  for (const Scope* scope = this; scope != nullptr; scope = scope->enclosing_) {
    if (const auto found = scope->names_.find(name); found != scope->names_.end()) {
      return &found->second;
    }
  }
  return nullptr;
}

const Binding& Scope::Find(const std::string& name) const {
  if (const Binding* found = TryToFind(name)) return *found;
  Invalid(
      "expected '%s' to be an input, an initializer or a node's output, found no such "
      "name",
      name.c_str());
}

const Attribute* Scope::Resolve(const Attribute& attribute) const {
  const auto* reference = std::get_if<AttributeReference>(&attribute);
  if (reference == nullptr) return &attribute;
  if (arguments_ == nullptr) Invalid("found a reference to an attribute outside a function");
  const auto found = arguments_->find(reference->name);
  return found != arguments_->end() ? &found->second : nullptr;
}

const SourcePort* Scope::FindDeclared(const std::string& name) const {
  for (const std::vector<SourcePort>* ports : {&graph_->outputs, &graph_->notes}) {
    const auto found = std::ranges::find(*ports, name, &SourcePort::name);
    if (found != ports->end() && found->onnx_type != 0) return &*found;
  }
  return nullptr;
}

void Scope::LowerNodes(const SourceGraph& graph) {
  graph_ = &graph;
  for (const SourceNode& node : graph.nodes) {
    const auto opset = opsets_->find(node.domain);
    // As in ONNX Runtime, a domain that is used but not imported is at its newest.
    const int64_t version = opset != opsets_->end() ? opset->second : NewestOpset(node.domain);
    // A failure inside a function belongs to the node that calls it, and has to end a recursion.
    if (options_.collector != nullptr && arguments_ == nullptr) {
      TryLowerNode(node, version);
      continue;
    }
    Within(Describe(node) + " (" + QualifiedType(node) + ", opset " + std::to_string(version) + ")",
           [&] { LowerNode(node, version); });
  }
}

void Scope::LowerNode(const SourceNode& node, int64_t opset) {
  emitter_.CountStep();
  Bindings inputs;
  for (const std::string& name : node.inputs)
    inputs.push_back(name.empty() ? Binding() : Find(name));
  const auto function = model_.functions.find({node.domain, node.op_type, node.overload});
  const Operator* known = FindOperator(node.domain, node.op_type);
  Bindings outputs;
  if (options_.custom_operators.contains(QualifiedType(node))) {
    outputs = LowerCustom(node, *this, inputs);
  } else if (function != model_.functions.end()) {
    outputs = Call(function->second, node, std::move(inputs));
  } else if (known == nullptr) {
    Unsupported(
        "expected a supported operator or a function of the model, found the unsupported operator "
        "%s%s",
        node.op_type.c_str(), AdviceOn(node.domain, node.op_type));
  } else if (opset < 1) {
    Invalid("expected an opset from 1 on of domain '%s'", node.domain.c_str());
  } else {
    outputs = LowerOperator(*known, node, opset, *this, inputs);
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i].empty()) continue;
    if (i >= outputs.size()) {
      Unsupported("expected at most %zu outputs, found '%s' too", outputs.size(),
                  node.outputs[i].c_str());
    }
    Define(node.outputs[i], outputs[i]);
  }
}

Scope Scope::Nested() const {
  if (depth_ >= kMaxSourceDepth)
    Unsupported("graphs and functions nest more than %d deep", kMaxSourceDepth);
  Scope nested(model_, options_, emitter_);
  nested.opsets_ = opsets_;
  nested.arguments_ = arguments_;
  nested.depth_ = depth_ + 1;
  return nested;
}

Bindings Scope::LowerBody(const SourceGraph& graph, const Bindings& inputs) {
  DefineInitializers(graph);
  size_t next = 0;
  for (const SourcePort& port : graph.inputs) {
    if (Defines(port.name)) continue;
    if (next < inputs.size()) Define(port.name, inputs[next]);
    ++next;
  }
  if (next != inputs.size())
    Invalid("expected a body with %zu inputs, found %zu", inputs.size(), next);
  LowerNodes(graph);
  Bindings outputs;
  for (const SourcePort& port : graph.outputs) outputs.push_back(Find(port.name));
  return outputs;
}

Bindings Scope::LowerSubgraph(const SourceGraph& graph, const Bindings& inputs) const {
  Scope nested = Nested();
  nested.enclosing_ = this;
  return nested.LowerBody(graph, inputs);
}

Bindings Scope::Call(const SourceFunction& function, const SourceNode& node,
                     Bindings inputs) const {
  Attributes arguments = function.defaults;
  for (const auto& [name, attribute] : node.attributes) {
    if (const Attribute* given = Resolve(attribute)) arguments[name] = *given;
  }
  const Opsets opsets = OpsetsInside(function, model_);
  Scope nested = Nested();
  nested.opsets_ = &opsets;
  nested.arguments_ = &arguments;
  inputs.resize(std::max(inputs.size(), function.body.inputs.size()));
  return nested.LowerBody(function.body, inputs);
}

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
