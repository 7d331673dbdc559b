#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "graph/ir/graph.h"
#include "graph/testing/script.h"

// Helpers for editing scripts.

namespace tiercel::graph {

// `text` is one well-formed item.
Expr ParseExpr(std::string_view text);

// `expr` and all that is inside it, outermost first.
std::vector<Expr*> Parts(Expr& expr);

// `f32[n, 4]`. A size that is neither a number nor an input's own is given as 2.
std::string TensorText(const Symbols& symbols, DType type, const Shape& shape);

}  // namespace tiercel::graph
