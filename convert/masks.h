#pragma once

#include <ranges>
#include <unordered_set>
#include <vector>

#include "graph/ir/graph.h"

// What the passes that read an attention's mask share.

namespace tiercel {

// The highest value that exporters hide a key with is -10,000, which bfloat16 rounds to -9,984.
inline constexpr double kHides = -9000;

// The nodes of `order`, a whole region, that `value` is computed by.
inline std::unordered_set<const graph::Node*> AncestorsOf(const graph::Value* value,
                                                          const std::vector<graph::Node*>& order) {
  std::unordered_set<const graph::Node*> found = {value->producer()};
  for (const graph::Node* node : std::views::reverse(order)) {
    if (!found.contains(node)) continue;
    for (const graph::Value* input : node->inputs()) found.insert(input->producer());
  }
  return found;
}

}  // namespace tiercel
