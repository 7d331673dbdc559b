#include "serialization/onnx/importer.h"

#include <functional>

#include "serialization/onnx/scope.h"

namespace tiercel::onnx {
namespace {

void RequireTensor(const SourcePort& port) {
  if (port.kind != nullptr) Unsupported("expected a tensor, found %s", port.kind);
}

graph::Value* AddInput(const SourcePort& port, graph::Graph& graph) {
  RequireTensor(port);
  if (port.dims && port.dims->size() > kMaxRank) {
    Unsupported("rank %zu is over the limit of %d", port.dims->size(), kMaxRank);
  }
  Dims fixed;
  for (const graph::DeclaredDim& dim : port.dims.value_or(std::vector<graph::DeclaredDim>())) {
    fixed.push_back(dim.size < 0 ? 1 : dim.size);
  }
  if (!IsValidShape(fixed)) Invalid("expected a possible shape, found %s", DimsText(fixed).c_str());
  return graph.AddInput(port.name, ToDType(port.onnx_type), port.dims);
}

void AddOutput(const SourcePort& port, const Binding& binding, graph::Graph& graph) {
  RequireTensor(port);
  graph::Value* value = binding.tensor().value();
  if (port.onnx_type != 0 && ToDType(port.onnx_type) != value->type()) {
    Invalid("expected %s as declared, found %s", NameOf(ToDType(port.onnx_type)),
            NameOf(value->type()));
  }
  // Declared output shapes are often stale, so only their names are kept.
  std::vector<std::string> dim_names;
  if (port.dims && std::ssize(*port.dims) == value->rank()) {
    for (const graph::DeclaredDim& dim : *port.dims) dim_names.push_back(dim.name);
  }
  graph.AddOutput(port.name, value, std::move(dim_names));
}

graph::Graph Lower(const SourceModel& model) {
  graph::Graph graph;
  graph::Builder builder(graph);
  Emitter emitter(builder);
  Scope scope(model, emitter);
  scope.DefineInitializers(model.graph);
  for (const SourcePort& port : model.graph.inputs) {
    // Older exporters list every weight among the inputs.
    if (scope.Defines(port.name)) continue;
    Within("input '" + port.name + "'",
           [&] { scope.Define(port.name, emitter.Wrap(AddInput(port, graph))); });
  }
  scope.LowerNodes(model.graph);
  if (model.graph.outputs.empty()) Invalid("expected a graph with outputs, found none");
  for (const SourcePort& port : model.graph.outputs) {
    Within("output '" + port.name + "'", [&] { AddOutput(port, scope.Find(port.name), graph); });
  }
  return graph;
}

Result<graph::Graph> Import(const std::function<SourceModel()>& parse) {
  try {
    return Lower(parse());
  } catch (const Failure& failure) {
    return Error(failure.code, "%s", failure.message.c_str());
  }
}

}  // namespace

Result<graph::Graph> ImportFile(const std::string& path) {
  return Import([&] {
    const format::MappedFile file = Unwrap(format::MappedFile::Open(path.c_str()));
    ExternalFiles external(path);
    return Parse(file.bytes(), external);
  });
}

Result<graph::Graph> ImportMemory(std::span<const std::byte> file) {
  return Import([&] {
    ExternalFiles none;
    return Parse(file, none);
  });
}

}  // namespace tiercel::onnx
