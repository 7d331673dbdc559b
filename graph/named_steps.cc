#include "graph/named_steps.h"

#include <string_view>
#include <unordered_map>

namespace tiercel::graph {
namespace {

using Found = std::unordered_map<std::string_view, bool>;

void Mark(const Region& region, Found& found) {
  for (Node* node : region.nodes()) {
    for (const Region* nested : node->regions()) Mark(*nested, found);
    for (const std::string_view source : node->sources) {
      if (const auto entry = found.find(source); entry != found.end())
        node->keep_fp32 = entry->second = true;
    }
  }
}

}  // namespace

Status KeepInFp32(Graph& graph, const std::vector<std::string>& sources) {
  if (sources.empty()) return {};
  Found found;
  for (const std::string& source : sources) found.emplace(source, false);
  Mark(graph.main(), found);
  for (const std::string& source : sources) {
    if (found[source]) continue;
    return Error(StatusCode::kInvalidArgument,
                 "expected a node to keep in fp32, found no step that comes from '%s'",
                 source.c_str());
  }
  return {};
}

}  // namespace tiercel::graph
