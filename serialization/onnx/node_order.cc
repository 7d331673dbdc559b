#include "serialization/onnx/node_order.h"

#include <string_view>
#include <unordered_map>

namespace tiercel::onnx {
namespace {

using Names = std::vector<std::string>;
// For each node, the nodes whose outputs it reads.
using Dependencies = std::vector<std::vector<size_t>>;

// Depth first, with a stack of its own since a chain can be as long as the graph.
std::vector<size_t> TopologicalOrder(const Dependencies& needs,
                                     const std::vector<SourceNode>& nodes) {
  enum class State : uint8_t { kUnseen, kOpen, kPlaced };
  std::vector<State> states(nodes.size(), State::kUnseen);
  std::vector<size_t> needs_seen(nodes.size());
  std::vector<size_t> order;
  std::vector<size_t> stack;
  const auto open = [&](size_t node) {
    if (states[node] == State::kOpen) {
      Invalid("%s (%s): expected a graph without cycles, found that it depends on its own output",
              Describe(nodes[node]).c_str(), QualifiedType(nodes[node]).c_str());
    }
    if (states[node] == State::kPlaced) return;
    states[node] = State::kOpen;
    stack.push_back(node);
  };
  for (size_t root = 0; root < nodes.size(); ++root) {
    for (open(root); !stack.empty();) {
      const size_t node = stack.back();
      if (needs_seen[node] < needs[node].size()) {
        open(needs[node][needs_seen[node]++]);
        continue;
      }
      states[node] = State::kPlaced;
      order.push_back(node);
      stack.pop_back();
    }
  }
  return order;
}

// Gives the names that `graph` takes from the graphs around it. Protobuf has limited the depth.
Names SortAndListCaptures(SourceGraph& graph) {
  constexpr size_t kNoNode = SIZE_MAX;
  std::unordered_map<std::string_view, size_t> producers = {{"", kNoNode}};
  for (const SourcePort& port : graph.inputs) producers.emplace(port.name, kNoNode);
  for (const auto& [name, tensor] : graph.initializers) producers.emplace(name, kNoNode);
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string& name : graph.nodes[i].outputs) producers.emplace(name, i);
  }
  Names captures;
  const auto producer_of = [&](const std::string& name) {
    const auto found = producers.find(name);
    if (found != producers.end()) return found->second;
    captures.push_back(name);
    return kNoNode;
  };
  Dependencies needs(graph.nodes.size());
  for (size_t i = 0; i < graph.nodes.size(); ++i) {
    const auto read = [&](const Names& names) {
      for (const std::string& name : names) {
        if (const size_t producer = producer_of(name); producer != kNoNode)
          needs[i].push_back(producer);
      }
    };
    read(graph.nodes[i].inputs);
    for (const auto& [name, attribute] : graph.nodes[i].attributes) {
      if (const auto* body = std::get_if<std::shared_ptr<SourceGraph>>(&attribute))
        read(SortAndListCaptures(**body));
    }
  }
  for (const SourcePort& port : graph.outputs) producer_of(port.name);
  std::vector<SourceNode> sorted;
  sorted.reserve(graph.nodes.size());
  for (const size_t i : TopologicalOrder(needs, graph.nodes))
    sorted.push_back(std::move(graph.nodes[i]));
  graph.nodes = std::move(sorted);
  return captures;
}

}  // namespace

void SortNodes(SourceGraph& graph) { SortAndListCaptures(graph); }

}  // namespace tiercel::onnx
