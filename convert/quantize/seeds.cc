#include "convert/quantize/seeds.h"

#include <vector>

namespace tiercel::quantize {

Randomness SeedRandomOperators(graph::Graph& graph) {
  // Far from the seeds that models give: small integers, or the bits of floats.
  int64_t next_seed = int64_t{1} << 48;
  Randomness found;
  for (std::vector<graph::Region*> pending = {&graph.main()}; !pending.empty();) {
    graph::Region& region = *pending.back();
    pending.pop_back();
    for (graph::Node* node : region.nodes()) {
      pending.insert(pending.end(), node->regions().begin(), node->regions().end());
      const auto* random = node->As<RandomOp>();
      if (random == nullptr) continue;
      found.draws = true;
      if (random->seed != 0) continue;
      found.lacked_seeds = true;
      RandomOp op = *random;
      op.seed = next_seed++;
      graph::Node* seeded = graph.NewNode(op, node->inputs(), {node->output()->facts()});
      seeded->sources = node->sources;
      region.Insert(seeded, node);
      node->output()->ReplaceUsesWith(seeded->output());
      region.Erase(node);
    }
  }
  return found;
}

}  // namespace tiercel::quantize
