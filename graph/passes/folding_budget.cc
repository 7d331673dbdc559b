#include "graph/passes/folding_budget.h"

#include <unordered_set>

namespace tiercel::graph {
namespace {

constexpr size_t kFreeBytes = size_t{256} << 20;
// Weights of two bits grow sixteen times as floats, and a fold holds its input and its output.
constexpr size_t kGrowth = 32;
// Smaller constants take no more than the nodes that they replace.
constexpr size_t kMinTrackedBytes = 1024;

size_t ConstantBytes(const Region& region, std::unordered_set<const Value*>& seen) {
  size_t bytes = 0;
  for (const Node* node = region.first(); node != nullptr; node = node->next()) {
    for (const Value* input : node->inputs()) {
      if (input->is_constant() && seen.insert(input).second) bytes += input->byte_size();
    }
    for (const Region* nested : node->regions()) bytes += ConstantBytes(*nested, seen);
  }
  return bytes;
}

}  // namespace

FoldingBudget::FoldingBudget(const Graph& graph) {
  std::unordered_set<const Value*> seen;
  limit_ = kFreeBytes + kGrowth * ConstantBytes(graph.main(), seen);
}

bool FoldingBudget::Allows(size_t bytes) {
  if (bytes < kMinTrackedBytes || held_ + bytes <= limit_) return true;
  std::erase_if(tracked_, [this](const Tracked& constant) {
    if (!constant.bytes.expired()) return false;
    held_ -= constant.size;
    return true;
  });
  return held_ + bytes <= limit_;
}

void FoldingBudget::Track(const Value& constant) {
  if (constant.byte_size() < kMinTrackedBytes) return;
  tracked_.push_back({constant.bytes(), constant.byte_size()});
  held_ += constant.byte_size();
}

}  // namespace tiercel::graph
