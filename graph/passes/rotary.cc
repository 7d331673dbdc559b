// A rotary embedding is x * cos + Concat(-second half, first half) * sin. With the last dimension
// split in two, the halves change places in a view, and all of it is one Map.

#include "graph/passes/match.h"
#include "graph/passes/rules.h"

namespace tiercel::graph {
namespace {

struct Half {
  Value* whole;
  float sign;
};

// A part that is, perhaps negated, half of the last dimension of some tensor.
std::optional<Half> MatchHalf(const Value* part, bool second) {
  const Node* negation = Primitive(part, Opcode::kNeg);
  const Node* slice = MadeBy<SliceOp>(negation != nullptr ? negation->input(0) : part);
  if (slice == nullptr || slice->input(0)->rank() < 1) return std::nullopt;
  using List = std::vector<int64_t>;
  Value* whole = slice->input(0);
  const int64_t half = part->shape().back().number().value_or(0);
  const bool fits = half > 0 && whole->shape().back() == 2 * half &&
                    slice->input(1)->integers() == List{second ? half : 0} &&
                    AxesOf(slice->input(3), whole->rank()) == List{whole->rank() - 1} &&
                    slice->input(4)->integers() == List{1};
  return fits ? std::optional(Half{whole, negation != nullptr ? -1.0f : 1.0f}) : std::nullopt;
}

// `x` with its last dimension as [2, half], or as [1, 1] if it is broadcast.
Value* Halved(Rewriter& r, Value* x, const Dim& half) {
  if (x->rank() == 0) return x;
  if (!x->has_rank() || x->rank() == kMaxRank) return nullptr;
  Shape shape = x->shape();
  const bool broadcast = shape.back() == 1;
  if (!broadcast && shape.back() != half * 2) return nullptr;
  shape.back() = broadcast ? 1 : 2;
  shape.push_back(broadcast ? 1 : half);
  return r.Reshape(x, shape);
}

}  // namespace

bool SwapHalves(Rewriter& r, Node& node) {
  const auto* concat = node.As<ConcatOp>();
  if (concat == nullptr || node.input_count() != 2 || concat->axis != node.output()->rank() - 1 ||
      !IsFloat(node.output()->type())) {
    return false;
  }
  const Node* user = OnlyUse(node.output());
  const std::optional<Half> first = MatchHalf(node.input(0), true);
  const std::optional<Half> second = MatchHalf(node.input(1), false);
  if (user == nullptr || user->As<MapOp>() == nullptr || !first || !second ||
      first->whole != second->whole) {
    return false;
  }
  Value* swapped =
      r.Add(SliceOp{}, {Halved(r, first->whole, node.input(0)->shape().back()), r.Integers({1}),
                        r.Integers({INT64_MIN}), r.Integers({-2}), r.Integers({-1})});
  Value* signs = r.graph().Constant(DType::kFloat32, {2, 1},
                                    AdoptBytes(std::vector{first->sign, second->sign}));
  Value* turned = r.Apply(Opcode::kMul, {swapped, r.Cast(signs, node.output()->type())});
  return r.Replace(node, r.Reshape(turned, node.output()->shape()));
}

bool FuseHalves(Rewriter& r, Node& node) {
  if (node.As<MapOp>() == nullptr) return false;
  for (const Value* seen : node.inputs()) {
    const Node* joining = MadeBy<ReshapeOp>(seen);
    const Value* made = joining != nullptr ? joining->input(0) : nullptr;
    if (MadeBy<MapOp>(made) == nullptr || OnlyUse(made) == nullptr || !HasOneUser(seen) ||
        !SameShape(seen, node.output()) || seen->rank() < 1 || made->rank() != seen->rank() + 1 ||
        made->shape()[seen->rank() - 1] != 2 || seen->shape().back() != made->shape().back() * 2) {
      continue;
    }
    Values inputs = node.inputs();
    for (Value*& x : inputs) x = Halved(r, x, made->shape().back());
    return r.Replace(node, r.Reshape(r.Repeat(node, inputs), node.output()->shape()));
  }
  return false;
}

}  // namespace tiercel::graph
