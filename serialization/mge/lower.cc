#include "serialization/mge/lower.h"

#include <set>
#include <unordered_map>

#include "serialization/mge/node.h"

namespace tiercel::mge {
namespace {

std::string KindOf(const SourceOperator& op) {
  return op.refused_kind.empty() ? op.kind->name : op.refused_kind;
}

std::string SourceName(const SourceOperator& op) {
  return op.name.empty() ? KindOf(op) + "#" + std::to_string(op.index) : op.name;
}

std::vector<std::string> Names(const std::vector<uint32_t>& variables) {
  std::vector<std::string> names;
  for (const uint32_t number : variables) names.push_back("variable " + std::to_string(number));
  return names;
}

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
    if (op.refusal) throw Failure(*op.refusal);
    Variables inputs;
    for (const uint32_t number : op.inputs) inputs.push_back(Find(number));
    emitter_.SetSource(SourceName(op));
    Node node(op, emitter_, std::move(inputs));
    op.kind->lower(node);
    Define(op, node.outputs());
  }

  void TryToAdd(const SourceOperator& op, BlockerCollector& collector) {
    const graph::Value* first_input = nullptr;
    const auto describe = [&](const Failure&) {
      Blocker blocker = {SourceName(op), KindOf(op), op.kind->version};
      for (const uint32_t number : op.inputs) {
        if (!variables_.contains(number)) continue;
        const Tensor input = Find(number).Stored();
        if (first_input == nullptr) first_input = input.value();
        blocker.inputs.push_back(input.Describe());
      }
      blocker.certain = op.refusal.has_value();
      return blocker;
    };
    const std::vector<std::string> outputs = Names(op.outputs);
    if (collector.Try(Names(op.inputs), outputs, [&] { Add(op); }, describe)) return;
    for (size_t i = 0; i < outputs.size(); ++i)
      variables_.emplace(op.outputs[i], collector.Guess(emitter_, outputs[i], first_input));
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

Signature DeclaredSignature(const SourceGraph& source) {
  Signature signature;
  for (const SourceTensor* input : InputsOf(source)) {
    signature.emplace_back();
    for (const int64_t size : input->shape) signature.back().push_back({size, ""});
  }
  return signature;
}

graph::Graph Lower(const SourceGraph& source, const Signature& signature,
                   BlockerCollector* collector) {
  graph::Graph graph;
  Lowering lowering(graph, std::ssize(source.operators));
  auto dims = signature.begin();
  for (const SourceOperator& op : source.operators) {
    if (collector != nullptr && !op.Is("Host2DeviceCopy")) {
      lowering.TryToAdd(op, *collector);
      continue;
    }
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
