#pragma once

#include <string>
#include <unordered_map>

#include "serialization/onnx/binding.h"
#include "serialization/onnx/importer.h"

namespace tiercel::onnx {

// The names of one graph or function body, and the walk over its nodes.
class Scope {
 public:
  Scope(const SourceModel& model, const ImportOptions& options, Emitter& emitter)
      : model_(model), options_(options), emitter_(emitter), opsets_(&model.opsets) {}

  Emitter& emitter() const { return emitter_; }
  // What the graph that is being lowered declares of a value; null if nothing.
  const SourcePort* FindDeclared(const std::string& name) const;

  bool Defines(const std::string& name) const { return names_.contains(name); }
  void Define(const std::string& name, const Binding& binding);
  void DefineInitializers(const SourceGraph& graph);
  // Looks in the enclosing graphs too.
  const Binding& Find(const std::string& name) const;

  void LowerNodes(const SourceGraph& graph);
  // Lowers a node's subgraph where the Emitter stands.
  Bindings LowerSubgraph(const SourceGraph& graph, const Bindings& inputs) const;

  // With a reference to the calling node's attribute followed; null if that has none.
  const Attribute* Resolve(const Attribute& attribute) const;

 private:
  Scope Nested() const;
  Bindings LowerBody(const SourceGraph& graph, const Bindings& inputs);
  void LowerNode(const SourceNode& node, int64_t opset);
  // Goes on past a node that fails: records a blocker, and defines stand-ins for its outputs.
  void TryLowerNode(const SourceNode& node, int64_t opset);
  const Binding* TryToFind(const std::string& name) const;
  Bindings Call(const SourceFunction& function, const SourceNode& node, Bindings inputs) const;

  const SourceModel& model_;
  const ImportOptions& options_;
  Emitter& emitter_;
  const Opsets* opsets_;
  const SourceGraph* graph_ = nullptr;
  const Scope* enclosing_ = nullptr;
  const Attributes* arguments_ = nullptr;  // Inside a function.
  int depth_ = 0;
  std::unordered_map<std::string, Binding> names_;
};

}  // namespace tiercel::onnx
