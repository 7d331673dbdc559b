#include "serialization/mge/assertions.h"

#include <map>
#include <ranges>
#include <set>

namespace tiercel::mge {
namespace {

constexpr std::string_view kExpectedSuffix = ":expect";

void DropUnused(SourceGraph& graph) {
  std::set<uint32_t> used;
  for (const SourceOutput& output : graph.outputs) used.insert(output.variable);
  const auto is_unused = [&](const SourceOperator& op) {
    return std::ranges::none_of(op.outputs, [&](uint32_t output) { return used.contains(output); });
  };
  for (const SourceOperator& op : std::views::reverse(graph.operators)) {
    if (!is_unused(op)) used.insert(op.inputs.begin(), op.inputs.end());
  }
  std::erase_if(graph.operators, is_unused);
}

// The name of the graph input that `variable` is or is cast from. Empty if there is none.
std::string InputBehind(const SourceGraph& graph, uint32_t variable) {
  for (const SourceOperator& op : std::views::reverse(graph.operators)) {
    if (op.outputs != std::vector{variable}) continue;
    if (op.Is("Host2DeviceCopy") && !op.tensors.empty()) return op.tensors[0].name;
    if (!op.Is("TypeCvt") || op.inputs.empty()) break;
    variable = op.inputs[0];
  }
  return "";
}

}  // namespace

std::vector<Assertion> RemoveAssertions(SourceGraph& graph) {
  std::map<uint32_t, const SourceOperator*> producers;
  for (const SourceOperator& op : graph.operators) {
    if (op.outputs.size() == 1) producers[op.outputs[0]] = &op;
  }
  const auto made_by = [&](uint32_t variable, const char* kind) -> const SourceOperator* {
    const auto found = producers.find(variable);
    return found != producers.end() && found->second->Is(kind) ? found->second : nullptr;
  };

  std::vector<Assertion> assertions;
  std::set<std::string> names;
  for (SourceOutput& output : graph.outputs) {
    // The float16 options cast after the comparison.
    const SourceOperator* cast = made_by(output.variable, "TypeCvt");
    const SourceOperator* check =
        made_by(cast != nullptr && !cast->inputs.empty() ? cast->inputs[0] : output.variable,
                "AssertEqual");
    const std::string expected =
        check != nullptr && !check->inputs.empty() ? InputBehind(graph, check->inputs[0]) : "";
    const bool tested = expected.ends_with(kExpectedSuffix);
    if (tested) output.name = expected.substr(0, expected.size() - kExpectedSuffix.size());
    while (output.name.empty() || !names.insert(output.name).second) {
      output.name += (output.name.empty() ? "output_" : "_") + std::to_string(names.size());
    }
    if (!tested) continue;
    assertions.push_back({expected, output.name, check->Parameters<fb::AssertEqual>().tolerance()});
  }
  for (SourceOperator& op : graph.operators) {
    if (op.Is("AssertEqual") && op.inputs.size() > 1) op.inputs = {op.inputs[1]};
  }
  DropUnused(graph);
  return assertions;
}

}  // namespace tiercel::mge
