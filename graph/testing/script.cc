#include "graph/testing/script.h"

#include <algorithm>
#include <utility>

namespace tiercel::graph {
namespace {

constexpr std::string_view kOpening = "([{";
constexpr std::string_view kDelimiters = " \n,#=()[]{}";

char Closing(char bracket) { return ")]}"[kOpening.find(bracket)]; }

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) {}

  // Up to and including `closing`, which is 0 for the end of the text.
  Result<Script> Items(char closing) {
    Script items;
    while (SkipSpace() != closing) {
      TIERCEL_ASSIGN(Expr item, Term());
      if (SkipSpace() == '=') {
        ++at_;
        SkipSpace();
        TIERCEL_ASSIGN(Expr value, Term());
        item = {"", '=', {std::move(item), std::move(value)}};
      }
      items.push_back(std::move(item));
    }
    ++at_;
    return items;
  }

 private:
  char Peek() const { return at_ < text_.size() ? text_[at_] : '\0'; }
  void SkipTo(std::string_view any) { at_ = std::min(text_.find_first_of(any, at_), text_.size()); }

  char SkipSpace() {
    for (;; ++at_) {
      if (Peek() == '#') SkipTo("\n");
      if (Peek() != ' ' && Peek() != '\n' && Peek() != ',') return Peek();
    }
  }

  Result<Expr> Term() {
    const bool quoted = Peek() == '"';
    const size_t start = quoted ? ++at_ : at_;
    SkipTo(quoted ? "\"" : kDelimiters);
    Expr term = {std::string(text_.substr(start, at_ - start))};
    if (quoted) at_ += text_.substr(at_).starts_with("\" {") ? 2 : 1;
    if (kOpening.find(Peek()) != std::string_view::npos) {
      term.bracket = text_[at_++];
      TIERCEL_ASSIGN(term.items, Items(Closing(term.bracket)));
    } else if (!quoted && term.word.empty()) {
      return Error(StatusCode::kInvalidArgument, "line %td: a bracket is unbalanced",
                   std::ranges::count(text_.substr(0, at_), '\n') + 1);
    }
    return term;
  }

  std::string_view text_;
  size_t at_ = 0;
};

}  // namespace

Result<Script> ParseScript(std::string_view text) { return Parser(text).Items('\0'); }

std::string Text(const Expr& expr) {
  if (expr.IsAssignment()) return Text(expr.items[0]) + " = " + Text(expr.items[1]);
  const bool plain = expr.word.find_first_of(kDelimiters) == std::string::npos;
  std::string text = plain ? expr.word : '"' + expr.word + '"';
  if (expr.IsWord()) return text;
  text += expr.bracket;
  for (const Expr& item : expr.items) text += (&item == expr.items.data() ? "" : ", ") + Text(item);
  return text + Closing(expr.bracket);
}

std::string Text(const Script& script) {
  std::string text;
  for (const Expr& statement : script) text += Text(statement) + "\n";
  return text;
}

}  // namespace tiercel::graph
