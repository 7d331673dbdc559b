#include "test/graphs/expressions.h"

#include "graph/testing/script_words.h"

namespace tiercel::graph {

Expr ParseExpr(std::string_view text) {
  const Result<Script> script = ParseScript(text);
  if (!script.ok() || script->size() != 1) throw std::logic_error(std::string(text));
  return script->front();
}

std::vector<Expr*> Parts(Expr& expr) {
  std::vector<Expr*> parts = {&expr};
  for (size_t i = 0; i < parts.size(); ++i) {
    for (Expr& item : parts[i]->items) parts.push_back(&item);
  }
  return parts;
}

std::string TensorText(const Symbols& symbols, DType type, const Shape& shape) {
  Expr tensor = {ShortName(type), '['};
  for (const Dim& dim : shape) {
    const bool plain = dim.number() || (dim.atom() && !symbols.atom(*dim.atom()).name.empty());
    tensor.items.push_back({plain ? symbols.Text(dim) : "2"});
  }
  return Text(tensor);
}

}  // namespace tiercel::graph
