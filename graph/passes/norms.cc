#include <algorithm>
#include <cmath>

#include "graph/passes/match.h"
#include "graph/passes/rules.h"

namespace tiercel::graph {
namespace {

struct Mean {
  Value* x;
  int axis;
};

// A mean over the dimensions from `axis` on, which keeps them.
std::optional<Mean> MatchTrailingMean(const Value* value) {
  const Node* reshape = MadeBy<ReshapeOp>(value);
  const Node* reduce = MadeBy<ReduceOp>(reshape != nullptr ? reshape->input(0) : value);
  if (reduce == nullptr || reduce->As<ReduceOp>()->kind != ReduceKind::kMean) return std::nullopt;
  Value* x = reduce->input(0);
  const auto axes = AxesOf(reduce->input(1), x->rank());
  if (!axes || axes->empty()) return std::nullopt;
  const auto axis = static_cast<int>(std::ranges::min(*axes));
  Shape kept = x->shape();
  std::fill(kept.begin() + axis, kept.end(), Dim(1));
  if (axis + std::ssize(*axes) != x->rank() || !HasShape(value, kept)) return std::nullopt;
  return Mean{x, axis};
}

// v, if `value` is v to the power `exponent`, which is 1/2 or -1/2.
Value* BaseOf(const Value* value, double exponent) {
  if (const auto power = MatchWithScalar(value, Opcode::kPow); power && power->scalar == exponent) {
    return power->x;
  }
  const Node* node = Primitive(value, exponent > 0 ? Opcode::kSqrt : Opcode::kDiv);
  if (node == nullptr) return nullptr;
  if (exponent > 0) return node->input(0);
  return ScalarOf(node->input(0)) == 1.0 ? BaseOf(node->input(1), 0.5) : nullptr;
}

// x / sqrt(spread), where `spread` may be the mean of x * x plus epsilon.
Value* Normalize(Rewriter& r, Value* x, const Value* spread) {
  const auto padded = MatchWithScalar(spread, Opcode::kAdd);
  const std::optional<Mean> mean = MatchTrailingMean(padded ? padded->x : spread);
  const Node* square = mean ? Primitive(mean->x, Opcode::kMul) : nullptr;
  const double epsilon = padded ? padded->scalar : 0;
  if (!mean || square == nullptr || square->inputs() != Values{x, x} || !std::isfinite(epsilon) ||
      epsilon < 0) {
    return nullptr;
  }
  NormOp op = {.axis = mean->axis, .epsilon = static_cast<float>(epsilon), .center = false};
  if (const Node* centered = Primitive(x, Opcode::kSub)) {
    const std::optional<Mean> center = MatchTrailingMean(centered->input(1));
    op.center = center && center->x == centered->input(0) && center->axis == op.axis;
    if (op.center) x = centered->input(0);
  }
  return r.Add(op, {x});
}

}  // namespace

bool RecognizeNorm(Rewriter& r, Node& node) {
  const std::optional<Opcode> opcode = PrimitiveOpcode(node);
  if (!opcode || !HasFloat32Sums(node.output()->type())) return false;
  if (opcode == Opcode::kDiv) {
    return r.Replace(node, Normalize(r, node.input(0), BaseOf(node.input(1), 0.5)));
  }
  return opcode == Opcode::kMul &&
         (r.Replace(node, Normalize(r, node.input(0), BaseOf(node.input(1), -0.5))) ||
          r.Replace(node, Normalize(r, node.input(1), BaseOf(node.input(0), -0.5))));
}

bool DropWidening(Rewriter& r, Node& node) {
  const Node* rows = PrimitiveOpcode(node) == Opcode::kCast ? node.input(0)->producer() : nullptr;
  if (rows == nullptr || (rows->As<NormOp>() == nullptr && rows->As<SoftmaxOp>() == nullptr) ||
      rows->input_count() != 1 || rows->output()->type() != DType::kFloat32 ||
      OnlyUse(rows->output()) == nullptr) {
    return false;
  }
  const Node* widening = Primitive(rows->input(0), Opcode::kCast);
  const DType type = node.output()->type();
  return widening != nullptr && widening->input(0)->type() == type && IsHalfWidth(type) &&
         r.Replace(node, r.Repeat(*rows, {widening->input(0)}));
}

bool AbsorbNormAffine(Rewriter& r, Node& node) {
  const std::optional<Opcode> opcode = PrimitiveOpcode(node);
  if (opcode != Opcode::kMul && opcode != Opcode::kAdd) return false;
  const Node* norm = MadeBy<NormOp>(node.input(0));
  Value* operand = node.input(1);
  if (norm == nullptr || OnlyUse(norm->output()) == nullptr || !operand->is_constant() ||
      norm->input_count() > (opcode == Opcode::kMul ? 1 : 2) ||
      !SameShape(norm->output(), node.output())) {
    return false;
  }
  // Rounding to 8 bits between the two is a part of the result.
  if (IsNarrow(norm->output()->type())) return false;
  const Shape row(std::span(node.output()->shape()).subspan(norm->As<NormOp>()->axis));
  const int rank = node.output()->rank();
  if (Padded(operand->shape(), rank) != Padded(row, rank)) return false;
  Values inputs = norm->inputs();
  if (opcode == Opcode::kAdd && inputs.size() == 1) {
    inputs.push_back(r.Broadcast(r.Scalar(operand->type(), 1), row));
  }
  inputs.push_back(r.Reshape(operand, row));
  return r.Replace(node, r.Repeat(*norm, inputs));
}

}  // namespace tiercel::graph
