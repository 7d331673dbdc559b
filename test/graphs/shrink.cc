#include <utility>

#include "graph/testing/script_builder.h"
#include "test/graphs/expressions.h"
#include "test/graphs/judge.h"

namespace tiercel::graph {
namespace {

// What might stand in for `part`: itself less an item, or an item alone.
std::vector<Expr> SmallerForms(const Expr& part) {
  std::vector<Expr> forms;
  for (size_t i = part.items.size(); i-- > 0 && !part.IsAssignment();) {
    Expr& shorter = forms.emplace_back(part);
    shorter.items.erase(shorter.items.begin() + static_cast<std::ptrdiff_t>(i));
    if (part.bracket == '(') forms.push_back(part.items[i]);
  }
  return forms;
}

// The statement with an input in place of what it computes.
std::vector<Expr> AsInput(const Expr& statement, const ScriptedGraph& built) {
  if (!statement.IsAssignment()) return {};
  const auto named = built.names.find(statement.items[0].word);
  if (named == built.names.end()) return {};
  const Value* value = named->second;
  return {ParseExpr(named->first + " = input(" +
                    TensorText(built.graph.symbols(), value->type(), value->shape()) + ")")};
}

// After `a = b`, writes b for each a. That statement can then go.
bool DropAnAlias(Expr& root, const Subject& subject) {
  for (const Expr* alias : Parts(root)) {
    if (!alias->IsAssignment() || !alias->items[0].IsWord() || !alias->items[1].IsWord() ||
        alias->items[0] == alias->items[1]) {
      continue;
    }
    Expr renamed = root;
    for (Expr* part : Parts(renamed)) {
      if (*part == alias->items[0]) *part = alias->items[1];
    }
    if (Judge(renamed.items, subject).verdict != Verdict::kDisagreed) continue;
    root = std::move(renamed);
    return true;
  }
  return false;
}

// Each constant is drawn after those before it. So an unused one may be needed, and several not.
bool DropStatements(Expr& root, const Subject& subject) {
  for (std::ptrdiff_t count = std::ssize(root.items) - 1; count > 1; --count) {
    for (std::ptrdiff_t first = 0; first + count < std::ssize(root.items); ++first) {
      Script shorter = root.items;
      shorter.erase(shorter.begin() + first, shorter.begin() + first + count);
      if (Judge(shorter, subject).verdict != Verdict::kDisagreed) continue;
      root.items = std::move(shorter);
      return true;
    }
  }
  return false;
}

}  // namespace

Script Shrink(Script script, const Subject& subject) {
  Expr root = {"", '{', std::move(script)};
  for (bool shrunk = true; std::exchange(shrunk, false) || DropAnAlias(root, subject) ||
                           DropStatements(root, subject);) {
    for (size_t index = 0; index < Parts(root).size(); ++index) {
      const Result<ScriptedGraph> built = BuildScript(root.items);
      Expr& part = *Parts(root)[index];
      for (Expr& form : part.IsAssignment() ? AsInput(part, *built) : SmallerForms(part)) {
        if (Text(form).size() >= Text(part).size()) continue;
        std::swap(part, form);
        if (Judge(root.items, subject).verdict == Verdict::kDisagreed) {
          shrunk = true;
          break;
        }
        std::swap(part, form);
      }
    }
  }
  return root.items;
}

std::string FirstBadRewrite(const Script& script, const Subject& subject) {
  for (int64_t steps = 0;; ++steps) {
    std::vector<std::string_view> trace;
    Subject limited = subject;
    limited.optimize = [&](Graph& graph, OptimizeOptions options) {
      options.step_limit = steps;
      options.trace = &trace;
      return subject.optimize(graph, options);
    };
    if (Judge(script, limited).verdict == Verdict::kDisagreed) {
      return trace.empty() ? "none" : std::string(trace.back());
    }
    if (std::ssize(trace) < steps) return "the rules reach no fixed point";
  }
}

}  // namespace tiercel::graph
