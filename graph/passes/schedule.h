#pragma once

#include "graph/ir/graph.h"

namespace tiercel::graph {

// Puts the nodes of a region, and of those inside it, in whichever of their present order and a
// depth-first order keeps fewer bytes alive.
void OrderForMemory(Region& region);

// Marks the chains that GroupKind names and makes their members consecutive, in nested regions too.
void MarkGroups(Region& region);

}  // namespace tiercel::graph
