#include "serialization/onnx/importer.h"

#include <functional>

#include "serialization/lowering/blocker_collector.h"
#include "serialization/onnx/decoder_step.h"
#include "serialization/onnx/dimension_names.h"
#include "serialization/onnx/expansion.h"
#include "serialization/onnx/opsets.h"
#include "serialization/onnx/scope.h"
#include "serialization/onnx/shared_inputs.h"

namespace tiercel::onnx {
namespace {

// Before it, every initializer had to be listed among the inputs.
constexpr int64_t kFirstIrWithDefaults = 4;

void DescribeContainers(const SourcePort& declared, graph::Port& port) {
  port.containers = declared.containers;
  if (declared.containers.back() == ValueKind::kMap)
    port.key_type = ToDType(declared.onnx_key_type);
}

Binding AddContainerInput(const SourcePort& port, Emitter& emitter) {
  std::vector<graph::DeclaredDim> dims;
  if (port.containers[0] != ValueKind::kOptional)
    dims.push_back({port.containers[0] == ValueKind::kMap ? 2 : -1, ""});
  graph::Graph& graph = emitter.builder().graph();
  const Tensor handles = emitter.Wrap(graph.AddInput(port.name, TypeOf(port), dims));
  DescribeContainers(port, graph.last_input());
  return {handles, port.dims ? static_cast<int>(port.dims->size()) : kAnyItemRank};
}

Binding AddInput(const SourcePort& port, DimensionNames& names, Emitter& emitter) {
  if (port.dims && port.dims->size() > kMaxRank) {
    Unsupported("rank %zu is over the limit of %d", port.dims->size(), kMaxRank);
  }
  if (!port.containers.empty()) return AddContainerInput(port, emitter);
  Dims fixed;
  for (const graph::DeclaredDim& dim : port.dims.value_or(std::vector<graph::DeclaredDim>())) {
    fixed.push_back(dim.size < 0 ? 1 : dim.size);
  }
  if (!IsValidShape(fixed)) Invalid("expected a possible shape, found %s", DimsText(fixed).c_str());
  return emitter.Wrap(names.AddInput(emitter.builder().graph(), port, TypeOf(port)));
}

void SetDefault(Tensor input, Tensor value) {
  bool fits =
      input.type() == value.type() && (!input.value()->has_rank() || input.rank() == value.rank());
  for (int axis = 0; fits && axis < input.value()->rank(); ++axis) {
    fits = input.KnownDim(axis).value_or(value.FixedDim(axis)) == value.FixedDim(axis);
  }
  if (!fits)
    Invalid("expected an initializer that fits %s, found %s", input.Describe().c_str(),
            value.Describe().c_str());
  input.emit().builder().graph().last_input().default_value = value.value();
}

// False if it failed and a collector took the failure.
bool LowerPort(const std::string& role, const std::string& name, const ImportOptions& options,
               const std::function<void()>& lower) {
  const auto named = [&] { Within(role + " '" + name + "'", lower); };
  if (options.collector == nullptr) return named(), true;
  return options.collector->Try({name}, {}, named, [&](const Failure&) {
    return Blocker{.node = name, .op = "", .certain = false};
  });
}

void DefineInputs(const SourceModel& model, const ImportOptions& options,
                  const std::vector<SharedAxis>& shared, Scope& scope) {
  Scope initializers(model, options, scope.emitter());
  initializers.DefineInitializers(model.graph);
  const bool has_defaults = model.ir_version >= kFirstIrWithDefaults && !options.freeze_defaults;
  DimensionNames names(options.trust_dimension_names, shared);
  std::vector<std::pair<std::string, Binding>> inputs;
  for (const SourcePort& port : model.graph.inputs) {
    const bool initialized = initializers.Defines(port.name);
    if (initialized && !has_defaults) continue;
    const bool added = LowerPort("input", port.name, options, [&] {
      const Binding input = AddInput(port, names, scope.emitter());
      shared.empty() ? scope.Define(port.name, input) : inputs.push_back({port.name, input});
      if (initialized) SetDefault(input.tensor(), initializers.Find(port.name).tensor());
    });
    if (!added && !scope.Defines(port.name))
      scope.Define(port.name, options.collector->Guess(scope.emitter(), port.name, nullptr));
  }
  Tensors tensors;
  for (const auto& [name, input] : inputs) tensors.push_back(input.AsValue());
  BroadcastSharedAxes(shared, tensors);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& [name, input] = inputs[i];
    scope.Define(name, tensors[i].value() == input.value() ? input : Binding(tensors[i]));
  }
  for (const auto& [name, tensor] : model.graph.initializers) {
    if (!scope.Defines(name)) scope.Define(name, initializers.Find(name));
  }
}

void StandInForUnreadable(const SourceModel& model, BlockerCollector& collector, Scope& scope) {
  for (const Unreadable& part : model.unreadable) {
    const std::string first = part.defines.empty() ? "" : part.defines[0];
    collector.Try(
        {}, {}, [&] { throw Failure(part.failure); },
        [&](const Failure&) { return Blocker{first, ""}; });
    for (const std::string& name : part.defines) {
      if (!name.empty() && !scope.Defines(name))
        scope.Define(name, collector.Guess(scope.emitter(), name, nullptr));
    }
  }
}

void AddOutput(SourcePort port, const Binding& binding, graph::Graph& graph) {
  Tensor value = binding.AsValue();
  if (port.onnx_type == 0) {
    port.onnx_type = static_cast<int>(InnermostType(value.type()));
    port.containers.assign(HandleDepth(value.type()), ValueKind::kSequence);
    if (binding.is_optional()) port.containers[0] = ValueKind::kOptional;
  }
  if (!port.containers.empty() && port.containers[0] == ValueKind::kOptional &&
      !binding.is_optional())
    value = Box(value);
  if (TypeOf(port) != value.type()) {
    Invalid("expected %s as declared, found %s", NameOf(TypeOf(port)), NameOf(value.type()));
  }
  // Declared output shapes are often stale, so only their names are kept.
  std::vector<std::string> dim_names;
  if (port.containers.empty() && port.dims && std::ssize(*port.dims) == value.value()->rank()) {
    for (const graph::DeclaredDim& dim : *port.dims) dim_names.push_back(dim.name);
  }
  graph.AddOutput(port.name, value.value(), std::move(dim_names));
  if (!port.containers.empty()) DescribeContainers(port, graph.last_output());
}

graph::Graph Lower(const SourceModel& model, const ImportOptions& options,
                   const std::vector<SharedAxis>& shared = {}) {
  if (options.collector == nullptr && !model.unreadable.empty())
    throw Failure(model.unreadable[0].failure);
  if (!options.allow_newer_opsets) RequireKnownOpsets(model, options);
  graph::Graph graph;
  graph.metadata = model.metadata;
  graph::Builder builder(graph);
  Emitter emitter(builder, CountExpandedNodes(model));
  Scope scope(model, options, emitter);
  DefineInputs(model, options, shared, scope);
  if (options.collector != nullptr) StandInForUnreadable(model, *options.collector, scope);
  scope.LowerNodes(model.graph);
  if (model.graph.outputs.empty()) Invalid("expected a graph with outputs, found none");
  for (const SourcePort& port : model.graph.outputs) {
    LowerPort("output", port.name, options, [&] { AddOutput(port, scope.Find(port.name), graph); });
  }
  return graph;
}

// A model that attends to tokens is fast only if dimensions of one name are known to be equal. A
// first import finds the inputs that can be made so.
graph::Graph LowerWithEqualNames(const SourceModel& model, ImportOptions options) {
  if (options.trust_dimension_names || !AttendsToTokens(model)) return Lower(model, options);
  ImportOptions first = options;
  first.collector = nullptr;
  std::vector<SharedAxis> shared;
  try {
    shared = FindSharedAxes(Lower(model, first));
  } catch (const Failure&) {
    shared.clear();  // The next import may succeed, or else it reports this.
  }
  options.trust_dimension_names = true;
  return Lower(model, options, shared);
}

Result<graph::Graph> Import(const ImportOptions& options,
                            const std::function<SourceModel()>& parse) {
  try {
    return LowerWithEqualNames(parse(), options);
  } catch (const Failure& failure) {
    return Error(failure.code, "%s", failure.message.c_str());
  }
}

Result<graph::Graph> ImportEdited(const std::string& path, const ImportOptions& options,
                                  void (*edit)(SourceModel&)) {
  WatchedFiles own;
  WatchedFiles& files = options.files != nullptr ? *options.files : own;
  Result<graph::Graph> graph = Import(options, [&] {
    ExternalFiles external(path, files);
    SourceModel model = Parse(Unwrap(files.Open(path)), external);
    edit(model);
    return model;
  });
  TIERCEL_TRY(files.RequireUnchanged());
  return graph;
}

}  // namespace

Result<graph::Graph> ImportFile(const std::string& path, const ImportOptions& options) {
  return ImportEdited(path, options, [](SourceModel& /*model*/) {});
}

Result<graph::Graph> ImportDecoderStep(const std::string& path, ImportOptions options) {
  options.trust_dimension_names = true;
  options.collector = nullptr;
  return ImportEdited(path, options, [](SourceModel& model) {
    for (SourceNode& node : model.graph.nodes) {
      if (QualifiedType(node) == "com.microsoft.GroupQueryAttention")
        node.attributes[kLeavesCacheToCaller] = int64_t{1};
    }
  });
}

Result<graph::Graph> ImportMemory(std::span<const std::byte> file, const ImportOptions& options) {
  return Import(options, [&] {
    ExternalFiles none;
    return Parse(file, none);
  });
}

}  // namespace tiercel::onnx
