#include "serialization/mge/lower.h"

#include <set>
#include <unordered_map>

#include "serialization/mge/node.h"

namespace tiercel::mge {
namespace {

class Lowering {
 public:
  Lowering(graph::Graph& graph, int64_t operators)
      : builder_(graph), emitter_(builder_, operators) {}

  void AddInput(const SourceOperator& op, const std::vector<graph::DeclaredDim>& dims) {
    const SourceTensor& tensor = op.tensors[0];
    graph::Value* value = builder_.graph().AddInput(tensor.name, tensor.type.storage, dims);
    Define(op, {Variable(emitter_.Wrap(value), tensor.type)});
  }

  void Add(const SourceOperator& op) {
    Variables inputs;
    for (const uint32_t number : op.inputs) inputs.push_back(Find(number));
    emitter_.SetSource(op.name.empty() ? op.kind->name + ("#" + std::to_string(op.index))
                                       : op.name);
    Node node(op, emitter_, std::move(inputs));
    op.kind->lower(node);
    Define(op, node.outputs());
  }

  const Variable& Find(uint32_t number) const {
    const auto found = variables_.find(number);
    if (found != variables_.end()) return found->second;
    Invalid("expected variable %u to be the result of an earlier operator, found none", number);
  }

 private:
  void Define(const SourceOperator& op, const std::vector<std::optional<Variable>>& outputs) {
    if (outputs.size() != op.outputs.size()) {
      Invalid("expected %zu outputs, found %zu", outputs.size(), op.outputs.size());
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i] && !variables_.emplace(op.outputs[i], *outputs[i]).second) {
        Invalid("expected variable %u to be defined once, found it again", op.outputs[i]);
      }
    }
  }

  graph::Builder builder_;
  Emitter emitter_;
  std::unordered_map<uint32_t, Variable> variables_;
};

}  // namespace

std::vector<const SourceTensor*> InputsOf(const SourceGraph& source) {
  std::vector<const SourceTensor*> inputs;
  std::set<std::string_view> names;
  for (const SourceOperator& op : source.operators) {
    if (!op.Is("Host2DeviceCopy")) continue;
    if (op.tensors.size() != 1 || !names.insert(op.tensors[0].name).second) {
      Invalid("%s: expected one input with a name of its own", op.Describe().c_str());
    }
    inputs.push_back(op.tensors.data());
  }
  return inputs;
}

graph::Graph Lower(const SourceGraph& source, const Signature& signature) {
  graph::Graph graph;
  Lowering lowering(graph, std::ssize(source.operators));
  auto dims = signature.begin();
  for (const SourceOperator& op : source.operators) {
    Within(op.Describe(),
           [&] { op.Is("Host2DeviceCopy") ? lowering.AddInput(op, *dims++) : lowering.Add(op); });
  }
  if (source.outputs.empty()) Invalid("expected a graph with outputs, found none");
  for (const SourceOutput& output : source.outputs) {
    graph.AddOutput(output.name, lowering.Find(output.variable).Stored().value());
  }
  return graph;
}

}  // namespace tiercel::mge
