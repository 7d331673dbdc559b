#pragma once

#include "graph/ir/graph.h"

namespace tiercel::quantize {

struct Randomness {
  bool draws = false;
  bool lacked_seeds = false;
};

// Gives each random operator that has no seed one of its own. Equal graphs get equal seeds.
Randomness SeedRandomOperators(graph::Graph& graph);

}  // namespace tiercel::quantize
