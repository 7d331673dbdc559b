// Prints a model's optimized graph, and how often each rule fired. If optimizing fails, it prints
// the graph as that left it.

#include <cstdio>
#include <map>
#include <string>
#include <vector>

#include "convert/source.h"
#include "graph/ir/printer.h"
#include "graph/optimizer.h"

namespace tiercel::graph {
namespace {

Status PrintModel(const std::string& path, const std::vector<std::string>& disabled_rules) {
  TIERCEL_ASSIGN(Graph graph, tiercel::ImportFile(path.c_str(), {}));
  std::vector<std::string_view> trace;
  Status status = Optimize(graph, {.disabled_rules = disabled_rules, .trace = &trace});
  std::fputs(Print(graph).c_str(), stdout);
  std::map<std::string, int> counts;
  for (const std::string_view rule : trace) ++counts[std::string(rule)];
  for (const auto& [rule, count] : counts) std::printf("# %s: %d\n", rule.c_str(), count);
  return status;
}

}  // namespace
}  // namespace tiercel::graph

int main(int argc, char** argv) {
  if (argc < 2) {
    std::fputs("usage: print_graph MODEL [RULE_TO_SWITCH_OFF...]\n", stderr);
    return 2;
  }
  const tiercel::Status status = tiercel::graph::PrintModel(argv[1], {argv + 2, argv + argc});
  if (!status.ok()) std::fprintf(stderr, "%s: %s\n", argv[1], status.message());
  return status.ok() ? 0 : 1;
}
