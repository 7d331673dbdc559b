#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "graph/ir/graph.h"

namespace tiercel::graph {

// Bounds the bytes that folded constants hold at once, in proportion to the model's own. Each fold
// is small, but a chain of them can double a constant without end. What does not fit is left for
// the run, which has a memory limit.
class FoldingBudget {
 public:
  explicit FoldingBudget(const Graph& graph);

  bool Allows(size_t bytes);
  // Counts a new constant for as long as its bytes live.
  void Track(const Value& constant);

 private:
  struct Tracked {
    std::weak_ptr<const std::byte> bytes;
    size_t size;
  };

  size_t limit_;
  size_t held_ = 0;
  std::vector<Tracked> tracked_;
};

}  // namespace tiercel::graph
