#pragma once

#include <string>

#include "graph/testing/script_builder.h"
#include "test/graphs/dice.h"

namespace tiercel::graph {

// An expression that applies some operator to the value `name` of `built`. Most are valid.
Expr RandomStep(const ScriptedGraph& built, const std::string& name, Dice& dice);

// A scalar, constant, input or named value that probably broadcasts against that one.
Expr RandomOperand(const ScriptedGraph& built, const std::string& name, Dice& dice);

}  // namespace tiercel::graph
