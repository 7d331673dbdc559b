// Cheaper operands for an Attention.

#include <cmath>

#include "dnn/core/elements.h"
#include "graph/passes/linear.h"
#include "graph/passes/match.h"
#include "graph/passes/rules.h"

namespace tiercel::graph {
namespace {

// For keys or values [B, S, H, D] that repeat each of their heads, [B, S, Hkv, D].
Value* DistinctHeads(Rewriter& r, const Value* x) {
  const Node* transpose = MadeBy<TransposeOp>(x);
  const Node* reshape = MadeBy<ReshapeOp>(transpose != nullptr ? transpose->input(0) : x);
  const Node* repeat = reshape != nullptr ? MadeBy<BroadcastOp>(reshape->input(0)) : nullptr;
  if (repeat == nullptr || repeat->output()->rank() != 5) return nullptr;
  const int64_t heads = transpose != nullptr ? transpose->As<TransposeOp>()->permutation[2] : 2;
  const Shape& repeated = repeat->output()->shape();
  Shape once = repeated;
  once[heads + 1] = 1;
  Shape joined;
  for (int axis = 0; axis < repeated.size(); ++axis) {
    if (axis == heads + 1) {
      joined.back() = joined.back() * repeated[axis];
    } else {
      joined.push_back(repeated[axis]);
    }
  }
  if (!HasShape(repeat->input(0), once) || !HasShape(reshape->output(), joined)) return nullptr;
  Value* distinct =
      r.Add(ReshapeOp{ReshapeMode::kSqueeze}, {repeat->input(0), r.Integers({heads + 1})});
  return transpose != nullptr ? r.Repeat(*transpose, {distinct}) : distinct;
}

// Whether `margin`, on a tensor of that shape, lets query i see the keys up to i + keys - queries.
bool IsCausalOrder(const Linear& margin, const Shape& shape, const Dim& queries, const Dim& keys) {
  const Shape padded = Padded(shape, 4);
  const Shape steps = {0, 0, queries == 1 ? 0 : 1, -1};
  Shape found(4 - shape.size(), 0);
  for (const Dim& step : margin.steps) found.push_back(step);
  return padded[2] == queries && padded[3] == keys && found == steps &&
         margin.offset == keys - queries;
}

// Whether `mask` is a constant that is zero up to the diagonal, and hides the rest.
bool IsCausalTable(Rewriter& r, const Value* mask, const Dim& queries, const Dim& keys) {
  if (!mask->is_constant() || !HasShape(mask, {1, 1, queries, keys})) return false;
  const int64_t rows = queries.offset();
  const int64_t columns = keys.offset();
  const double fill =
      rows > 1 && columns >= rows ? LoadScalar(mask->data(), mask->type(), columns - 1).real : 0;
  bool causal = IsMaskFill(r.Scalar(mask->type(), fill));
  for (int64_t i = 0; causal && i < rows * columns; ++i) {
    const bool seen = i % columns <= i / columns + columns - rows;
    causal = LoadScalar(mask->data(), mask->type(), i).real == (seen ? 0 : fill);
  }
  return causal;
}

// What is left of `mask` once the causal order is taken out: null if it has none.
Value* WithoutCausalOrder(Rewriter& r, const Value* mask, const Dim& queries, const Dim& keys) {
  Value* zero = r.Scalar(mask->type(), 0);
  if (IsCausalTable(r, mask, queries, keys)) return zero;
  if (const Node* raised = MadeBy<ReshapeOp>(mask);
      raised != nullptr && HasShape(mask, Padded(raised->input(0)->shape(), 4))) {
    mask = raised->input(0);
  }
  const Node* select = Primitive(mask, Opcode::kSelect);
  if (select == nullptr) return nullptr;
  const bool negated = select->input(2) == zero;
  Value* fill = select->input(negated ? 1 : 2);
  if (select->input(negated ? 2 : 1) != zero || !IsMaskFill(fill)) return nullptr;
  const auto is_causal = [&](const Value* seen) {
    const std::optional<Linear> margin = LinearOf(seen);
    return margin &&
           IsCausalOrder(negated ? Negation(*margin) : *margin, seen->shape(), queries, keys);
  };
  // Under a finite fill, a query that sees no key attends to all of them, later ones included.
  const bool infinite = ScalarOf(fill) == -INFINITY;
  if (is_causal(select->input(0))) {
    return infinite || r.symbols().ProveLessEqual(queries, keys) ? zero : nullptr;
  }
  const Node* both = Primitive(select->input(0), Opcode::kAnd);
  for (int i = 0; both != nullptr && infinite && !negated && i < 2; ++i) {
    if (is_causal(both->input(i)))
      return r.Apply(Opcode::kSelect, {both->input(1 - i), zero, fill});
  }
  return nullptr;
}

}  // namespace

bool ShareHeads(Rewriter& r, Node& node) {
  if (node.As<AttentionOp>() == nullptr) return false;
  Values inputs = node.inputs();
  inputs[1] = DistinctHeads(r, inputs[1]);
  inputs[2] = DistinctHeads(r, inputs[2]);
  return inputs[1] != nullptr && inputs[2] != nullptr &&
         inputs[1]->shape()[2] == inputs[2]->shape()[2] && r.Replace(node, r.Repeat(node, inputs));
}

bool ShrinkMask(Rewriter& r, Node& node) {
  if (node.As<AttentionOp>() == nullptr || node.input_count() != 4) return false;
  Values inputs = node.inputs();
  if (IsZeros(inputs[3])) {
    inputs.pop_back();
  } else if (const Node* broadcast = MadeBy<BroadcastOp>(inputs[3])) {
    inputs[3] = r.RaiseRank(broadcast->input(0), 4);
  }
  return inputs != node.inputs() && r.Replace(node, r.Repeat(node, inputs));
}

bool RecognizeCausal(Rewriter& r, Node& node) {
  const auto* attention = node.As<AttentionOp>();
  if (attention == nullptr || node.input_count() != 4 || node.input(0)->rank() != 4 ||
      node.input(1)->rank() != 4 || node.input(3)->rank() != 4) {
    return false;
  }
  Values inputs = node.inputs();
  inputs[3] = r.RaiseRank(
      WithoutCausalOrder(r, inputs[3], inputs[0]->shape()[1], inputs[1]->shape()[1]), 4);
  AttentionOp op = *attention;
  op.causal = true;
  return r.Replace(node, r.Add(op, inputs));
}

}  // namespace tiercel::graph
