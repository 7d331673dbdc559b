#pragma once

#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "serialization/lowering/tensor.h"
#include "serialization/onnx/source.h"

namespace tiercel::onnx {

// By name, since the core has others that are called so.
using lowering::Operand;
using lowering::Tensor;

// What an ONNX name stands for. Sequences and optionals exist only here: their length is known
// while importing, and an optional that holds something is that thing.
class Binding {
 public:
  Binding() = default;  // An empty optional, or an input left out.
  Binding(Tensor tensor) : held_(tensor) {}
  Binding(Tensors sequence) : held_(std::move(sequence)) {}
  // A type that no Tensor has is refused when it is used, so that the message names the user.
  Binding(Emitter& emitter, const SourceTensor& constant);

  // A tensor of 2 or 4 bits, widened to 8.
  static Binding Packed(Tensor widened, int onnx_type);

  bool empty() const { return held_.index() == 0 && foreign_type_ == 0; }
  bool is_sequence() const { return std::holds_alternative<Tensors>(held_); }
  // ONNX's number for the type of a tensor.
  int onnx_type() const;

  // Null unless it is a tensor.
  graph::Value* value() const {
    return std::holds_alternative<Tensor>(held_) ? std::get<Tensor>(held_).value() : nullptr;
  }

  // These throw if it is something else.
  Tensor tensor() const;
  Tensor widened() const;  // Also takes a packed tensor.
  const Tensors& sequence() const;

 private:
  std::variant<std::monostate, Tensor, Tensors> held_;
  int foreign_type_ = 0;
};

using Bindings = std::vector<Binding>;

// The names of one graph or function body, and the walk over its nodes.
class Scope {
 public:
  Scope(const SourceModel& model, Emitter& emitter)
      : model_(model), emitter_(emitter), opsets_(&model.opsets) {}

  Emitter& emitter() const { return emitter_; }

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
  Bindings Call(const SourceFunction& function, const SourceNode& node, Bindings inputs) const;

  const SourceModel& model_;
  Emitter& emitter_;
  const Opsets* opsets_;
  const Scope* enclosing_ = nullptr;
  const Attributes* arguments_ = nullptr;  // Inside a function.
  int depth_ = 0;
  std::unordered_map<std::string, Binding> names_;
};

}  // namespace tiercel::onnx
