#pragma once

#include <vector>

#include "graph/ir/graph.h"

namespace tiercel::graph {

// The steps that make the scores of an attention which no rule recognised: MatMuls of two
// activations, and the Maps, views, Concats, Gathers and reductions that lead from them to
// a Softmax. Of a float32 Attention, those that lead so to its mask. Each comes after those that it
// reads. None for any other node.
//
// Scores may pass float16's range although the operands and the weights fit it.
std::vector<Node*> ScoreSteps(const Node& node);

}  // namespace tiercel::graph
