#pragma once

#include <cstdint>

#include "graph/testing/script.h"

namespace tiercel::graph {

// A graph that runs on the reference kernels. It starts as one of Cases(), which is what some rule
// does or nearly does rewrite, and is then changed a few times: a constant, a shape, a field or an
// operator differs, an intermediate is shared, steps are added, or another case follows on.
Script RandomGraph(uint64_t seed);

}  // namespace tiercel::graph
