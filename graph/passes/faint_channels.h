#pragma once

#include "graph/ir/graph.h"

namespace tiercel::graph {

// A channel is faint if its weights or its scale put it below float16's normal range. Trained
// networks have dead channels like that, whose loss vanishes in the next sum. This follows each
// loss forward, and sets keep_fp32 on its way only if it reaches a result, grows as large as the
// rounding of an ordinary activation, or cannot be followed.
void MarkFaintChannels(Graph& graph);

}  // namespace tiercel::graph
