#include <algorithm>

#include "graph/passes/match.h"
#include "graph/passes/rules.h"

namespace tiercel::graph {
namespace {

// Dense blocks have a few dozen layers. The limit keeps the search from taking quadratic time.
constexpr size_t kMaxUses = 256;

// The longest earlier Concat along `axis` of several of the first of `parts`.
const Node* ConcatOfFirst(const Rewriter& r, std::span<Value* const> parts, int axis) {
  const Node* longest = nullptr;
  if (parts[0]->is_constant() || parts[0]->uses().size() > kMaxUses) return nullptr;
  for (const Use& use : parts[0]->uses()) {
    const Node* other = use.node;
    if (other->As<ConcatOp>() == nullptr || !r.IsSettled(*other)) continue;
    const size_t count = other->inputs().size();
    if (other->As<ConcatOp>()->axis == axis && count <= parts.size() &&
        other->input_count() > (longest != nullptr ? longest->input_count() : 1) &&
        std::ranges::equal(other->inputs(), parts.first(count))) {
      longest = other;
    }
  }
  return longest;
}

}  // namespace

bool NestConcat(Rewriter& r, Node& node) {
  const auto* concat = node.As<ConcatOp>();
  if (concat == nullptr || node.input_count() < 3) return false;
  const Values& parts = node.inputs();
  Values nested;
  for (size_t i = 0; i < parts.size();) {
    const Node* inner = ConcatOfFirst(r, std::span(parts).subspan(i), concat->axis);
    nested.push_back(inner != nullptr ? inner->output() : parts[i]);
    i += inner != nullptr ? inner->input_count() : 1;
  }
  return nested.size() < parts.size() && r.Replace(node, r.Repeat(node, nested));
}

}  // namespace tiercel::graph
