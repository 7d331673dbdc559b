#pragma once

#include "graph/ir/graph.h"

// Whether work along one dimension, such as a batch, can be cut up, repeated or reordered.

namespace tiercel::graph {

// The axis of `value` that has that size. Negative if there is none, or more than one.
int AxisOfSize(const Value* value, const Dim& size);

// Whether each output has one axis of that symbolic size, and its part at each index there is one
// and the same function of the inputs' parts at that index and of the inputs with no such axis.
// True is a proof.
bool TreatsIndicesAlike(const Node& node, const Dim& size);

}  // namespace tiercel::graph
