#pragma once

#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "dnn/core/ops.h"
#include "graph/testing/script.h"

// What the words of a script stand for.

namespace tiercel::graph {

// Thrown by what follows, and caught by BuildScript.
struct ScriptError : std::runtime_error {
  ScriptError(const Expr& where, const std::string& what)
      : std::runtime_error(Text(where) + ": " + what) {}
};

// The script's spelling of a type, and the reverse. Null and kUndefined if there is none.
const char* ShortName(DType type);
DType TypeNamed(std::string_view name);

std::optional<Opcode> OpcodeNamed(std::string_view name);

// Nothing unless `expr` is a number.
std::optional<double> NumberOf(const Expr& expr);
double RequireNumber(const Expr& expr);

// The core operator that `call` names, with the fields that it sets, other than programs.
Op OperatorOf(const Expr& call, int input_rank);

}  // namespace tiercel::graph
