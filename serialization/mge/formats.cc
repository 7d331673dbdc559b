// The two formats of a graph, v1 and v2.

#include <algorithm>
#include <set>

#include "serialization/mge/bytes.h"
#include "serialization/mge/operators.h"

namespace tiercel::mge {
namespace {

using flatbuffers::GetString;

// An absent vector is empty.
template <class T>
const flatbuffers::Vector<T>& Each(const flatbuffers::Vector<T>* vector) {
  static constexpr uint32_t kEmpty[2] = {};
  return vector != nullptr ? *vector : *reinterpret_cast<const flatbuffers::Vector<T>*>(kEmpty);
}

std::vector<uint32_t> Numbers(const flatbuffers::Vector<uint32_t>* vector) {
  return {Each(vector).begin(), Each(vector).end()};
}

// A FlatBuffer, with the size before it that its alignment counts from.
FileBytes TakeTables(FileBytes& bytes) {
  FileBytes prefix = bytes;
  return Take(bytes, sizeof(uint32_t) + TakeNumber<uint32_t>(prefix, "graph size"), "graph");
}

template <class Table>
SourceTensor ReadTensor(const Table& table, FileBytes value) {
  SourceTensor tensor = {GetString(table.name()), ReadType(table.type()), {}, nullptr};
  const std::vector<uint32_t> shape = Numbers(table.shape());
  if (shape.empty() || shape.size() > kMaxRank) {
    Invalid("expected a tensor of rank 1 to %d, found rank %zu", kMaxRank, shape.size());
  }
  for (const uint32_t size : shape) tensor.shape.push_back(size);
  if (!IsValidShape(tensor.shape)) {
    Invalid("expected a possible shape, found %s", DimsText(tensor.shape).c_str());
  }
  const size_t size = ElementCount(tensor.shape) * SizeOf(tensor.type.storage);
  if (value.size() == size) {
    // Borrowed, and not aligned, until ReadFile copies it.
    tensor.bytes = size == 0 ? CopyOf(value) : graph::Bytes(graph::Bytes(), value.data());
  } else if (!value.empty()) {
    Invalid(
        "expected %zu bytes for %s %s, found %zu: the file is damaged, or has the compressed "
        "weights of Lite's has_compression and must be dumped without them",
        size, NameOf(tensor.type.storage), DimsText(tensor.shape).c_str(), value.size());
  }
  return tensor;
}

// What the formats store alike.
template <class Table>
SourceOperator& AddOperator(SourceGraph& graph, const Table& table, const std::string& type_name) {
  SourceOperator op;
  op.index = graph.operators.size();
  try {
    op.kind = &FindOperator(table.id(), type_name);
  } catch (const Failure& failure) {
    static constexpr Operator kRefused = {"unsupported", 0, nullptr};
    op.kind = &kRefused;
    op.refusal = failure;
    op.refused_kind = type_name.empty() ? NameOfRefused(table.id()) : type_name;
  }
  op.tag = table.parameters_type();
  op.parameters = table.parameters();
  op.inputs = Numbers(table.inputs());
  if (table.output_type() != nullptr) op.output_type = ReadType(table.output_type());
  // This one would update its running statistics.
  if (op.Is("BatchNorm") && op.inputs.size() > 3 &&
      op.Parameters<fb::BatchNorm>().inference() == 0) {
    RefuseTraining("a BatchNorm in training mode");
  }
  return graph.operators.emplace_back(std::move(op));
}

// Format v1 does not store this. `read` is the variables that something reads.
size_t CountOutputs(const SourceOperator& op, uint32_t first, const std::set<uint32_t>& read) {
  if (op.Is("Split")) return std::max<size_t>(op.inputs.size(), 1) - 1;
  constexpr std::pair<const char*, size_t> kSeveral[] = {
      {"Argsort", 2},     {"CondTake", 2},  {"GroupNorm", 3},  {"LSTMCellForward", 3},
      {"LSTMForward", 4}, {"LayerNorm", 3}, {"NMSKeepMGB", 2}, {"RNNForward", 3},
      {"ROIAlign", 2},    {"ROIPooling", 2}};
  for (const auto& [name, count] : kSeveral) {
    if (op.Is(name)) return count;
  }
  if (op.Is("TopK")) return op.Parameters<fb::TopK>().mode() == fb::TopKMode::KthOnly ? 1 : 2;
  // Release 1.7 put a scratch output third, where the result had been. The writer's version does
  // not tell in development builds, but only the result is ever read.
  if (op.Is("BatchNorm")) return read.contains(first + 2) ? 3 : 4;
  return std::max<size_t>(op.tensors.size(), 1);
}

std::set<uint32_t> VariablesRead(const fb::GraphV1& root) {
  std::set<uint32_t> read;
  for (const fb::OperatorV1* table : *root.operators()) {
    for (const uint32_t input : Each(table->inputs())) read.insert(input);
  }
  for (const fb::OutputV1* output : *root.outputs()) read.insert(output->variable());
  return read;
}

std::vector<SourceOutput> ReadOutputs(const fb::GraphV2& root) {
  std::vector<SourceOutput> outputs;
  for (const fb::AliasV2* alias : Each(root.aliases())) {
    const auto output = std::find_if(root.outputs()->begin(), root.outputs()->end(), [&](auto* x) {
      return x->original_id() == alias->original_id();
    });
    if (output == root.outputs()->end()) Invalid("expected each alias to name an output");
    outputs.push_back({GetString(alias->name()), output->variable()});
  }
  if (!outputs.empty()) return outputs;
  const auto& variables = Each(root.variables());
  for (const fb::OutputV2* output : *root.outputs()) {
    const uint32_t number = output->variable();
    outputs.push_back(
        {number < variables.size() ? GetString(variables[number]->name()) : "", number});
  }
  return outputs;
}

}  // namespace

SourceGraph ReadV1(FileBytes& bytes, size_t header_size) {
  Take(bytes, header_size, "header");
  FileBytes weights = Take(bytes, TakeNumber<uint64_t>(bytes, "header"), "weights");
  SourceGraph graph;
  const auto& root = VerifiedRoot<fb::GraphV1>(TakeTables(bytes), true, graph.tables);

  const std::set<uint32_t> read = VariablesRead(root);
  std::vector<std::string> names;  // Of the variables so far.
  for (const fb::OperatorV1* table : *root.operators()) {
    SourceOperator& op = AddOperator(graph, *table, "");
    Within(op.Describe(), [&] {
      for (const fb::TensorV1* tensor : Each(table->tensors())) {
        FileBytes value = Take(weights, tensor->size(), "weights");
        Take(value, tensor->offset(), "weights");
        op.tensors.push_back(ReadTensor(*tensor, value));
      }
      op.outputs.resize(CountOutputs(op, names.size(), read));
    });
    const auto& own_names = Each(table->output_names());
    for (size_t i = 0; i < op.outputs.size(); ++i) {
      op.outputs[i] = names.size();
      names.push_back(i < own_names.size() ? own_names[i]->str() : "");
    }
  }
  if (!weights.empty()) Invalid("found %zu bytes of weights that no operator owns", weights.size());
  for (const fb::OutputV1* output : *root.outputs()) {
    const uint32_t number = output->variable();
    graph.outputs.push_back({number < names.size() ? names[number] : "", number});
  }
  return graph;
}

SourceGraph ReadV2(FileBytes& bytes) {
  SourceGraph graph;
  const auto& root = VerifiedRoot<fb::GraphV2>(TakeTables(bytes), true, graph.tables);
  for (const fb::OperatorV2* table : *root.operators()) {
    SourceOperator& op = AddOperator(graph, *table, GetString(table->type_name()));
    op.name = GetString(table->name());
    op.outputs = Numbers(table->outputs());
    Within(op.Describe(), [&] {
      for (const fb::TensorV2* tensor : Each(table->tensors())) {
        op.tensors.push_back(ReadTensor(*tensor, BytesOf(tensor->data())));
      }
    });
  }
  graph.outputs = ReadOutputs(root);
  return graph;
}

}  // namespace tiercel::mge
