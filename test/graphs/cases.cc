#include "test/graphs/cases.h"

#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>
#include <stdexcept>

namespace tiercel::graph {
namespace {

std::vector<Case> ReadCases() {
  const std::filesystem::directory_iterator folder("test/graphs/cases");
  std::vector<Case> cases;
  // Sorted, so that a seed gives the same graph everywhere.
  for (const auto& path : std::set<std::filesystem::path>(begin(folder), end(folder))) {
    std::stringstream text;
    text << std::ifstream(path).rdbuf();
    const Result<Script> blocks = ParseScript(text.str());
    if (!blocks.ok()) throw std::runtime_error(path.string() + ": " + blocks.status().message());
    for (const Expr& block : *blocks) {
      Case& added = cases.emplace_back(path.stem().string() + ": " + block.word);
      for (const Expr& item : block.items) {
        const bool builds = item.IsAssignment() || item.IsCall("return");
        (builds ? added.script : added.expectations).push_back(item);
      }
    }
  }
  return cases;
}

}  // namespace

const std::vector<Case>& Cases() {
  static const std::vector<Case> kCases = ReadCases();
  return kCases;
}

}  // namespace tiercel::graph
