#include "serialization/mge/importer.h"

#include <algorithm>
#include <functional>

#include "graph/ir/builder.h"
#include "serialization/mge/assertions.h"
#include "serialization/mge/container.h"
#include "serialization/mge/lower.h"

namespace tiercel::mge {
namespace {

Result<graph::Graph> Guarded(const std::function<graph::Graph()>& import) {
  try {
    return import();
  } catch (const Failure& failure) {
    return Error(failure.code, "%s", failure.message.c_str());
  }
}

// The other failures can be mere consequences of these.
void RequireSupport(const SourceGraph& source) {
  for (const SourceOperator& op : source.operators) {
    if (op.refusal) throw Failure(*op.refusal);
  }
}

graph::Value* ConstantAt(const SourceGraph& source, uint32_t variable, graph::Graph& graph) {
  for (const SourceOperator& op : source.operators) {
    if (op.outputs != std::vector{variable} || op.tensors.size() != 1) continue;
    const SourceTensor& tensor = op.tensors[0];
    if (tensor.bytes) return graph.Constant(tensor.type.storage, tensor.shape, tensor.bytes);
  }
  Invalid("expected a test case to hold constants, found something else as variable %u", variable);
}

graph::Graph CollectTestCases(SourceFile file) {
  if (file.test_cases.empty()) {
    Invalid("expected test cases, as a dump with input_data has, found none");
  }
  std::vector<std::string> names;
  for (const SourceTensor* input : InputsOf(file.model)) names.push_back(input->name);
  std::ranges::sort(names);
  const std::vector<Assertion> assertions = RemoveAssertions(file.model);

  graph::Graph graph;
  for (size_t index = 0; index < file.test_cases.size(); ++index) {
    const SourceGraph& test = file.test_cases[index];
    if (test.outputs.size() != names.size()) {
      Invalid("expected %zu values in test case %zu, found %zu", names.size(), index,
              test.outputs.size());
    }
    const std::string prefix = std::to_string(index);
    for (size_t i = 0; i < names.size(); ++i) {
      graph::Value* value = ConstantAt(test, test.outputs[i].variable, graph);
      const auto assertion = std::ranges::find(assertions, names[i], &Assertion::expected_input);
      if (assertion == assertions.end()) {
        graph.AddOutput(prefix + "/input/" + names[i], value);
        continue;
      }
      graph.AddOutput(prefix + "/output/" + assertion->output, value);
      graph.AddOutput(prefix + "/tolerance/" + assertion->output,
                      graph::Builder(graph).Scalar(DType::kFloat32, assertion->tolerance));
    }
  }
  return graph;
}

Result<graph::Graph> ImportBytes(FileBytes file, bool is_mapped, BlockerCollector* collector) {
  return Guarded([&] {
    SourceFile source = ReadFile(file, is_mapped);
    RemoveAssertions(source.model);
    if (collector != nullptr) {
      graph::Graph tried = Lower(source.model, DeclaredSignature(source.model), collector);
      if (!collector->blockers().empty()) return tried;
    }
    RequireSupport(source.model);
    return Lower(source.model, FindSignature(source.model));
  });
}

}  // namespace

Result<graph::Graph> Import(FileBytes file, BlockerCollector* collector) {
  return ImportBytes(file, false, collector);
}

Result<graph::Graph> Import(const format::MappedFile& file, BlockerCollector* collector) {
  return ImportBytes(file.bytes(), true, collector);
}

Result<graph::Graph> ImportTestCases(FileBytes file) {
  return Guarded([&] { return CollectTestCases(ReadFile(file)); });
}

}  // namespace tiercel::mge
