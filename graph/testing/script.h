#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "dnn/core/status.h"

// The syntax of the little language in which tests write graphs. script_builder.h gives it meaning.

namespace tiercel::graph {

// `word`, `word(items)`, `word[items]`, `word{items}` or `item = item`. A word may be quoted, or
// empty before a bracket. Commas or white space part the items, and `#` starts a comment.
struct Expr {
  bool IsWord() const { return bracket == 0; }
  bool IsCall(std::string_view name) const { return bracket == '(' && word == name; }
  bool IsAssignment() const { return bracket == '='; }
  bool operator==(const Expr&) const = default;

  std::string word;
  char bracket = 0;
  std::vector<Expr> items = {};
};

using Script = std::vector<Expr>;

Result<Script> ParseScript(std::string_view text);

// What ParseScript reads back.
std::string Text(const Expr& expr);
std::string Text(const Script& script);

}  // namespace tiercel::graph
