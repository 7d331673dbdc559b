#include <algorithm>
#include <cmath>

#include "graph/passes/match.h"
#include "graph/passes/rules.h"

namespace tiercel::graph {
namespace {

struct Statistic {
  Value* x;
  int axis;
};

// A reduction over the dimensions from `axis` on, which keeps them.
std::optional<Statistic> MatchTrailing(ReduceKind kind, const Value* value) {
  const Node* reshape = MadeBy<ReshapeOp>(value);
  const Node* reduce = MadeBy<ReduceOp>(reshape != nullptr ? reshape->input(0) : value);
  if (reduce == nullptr || reduce->As<ReduceOp>()->kind != kind) return std::nullopt;
  Value* x = reduce->input(0);
  const auto axes = AxesOf(reduce->input(1), x->rank());
  if (!axes || axes->empty()) return std::nullopt;
  const auto axis = static_cast<int>(std::ranges::min(*axes));
  Shape kept = x->shape();
  std::fill(kept.begin() + axis, kept.end(), Dim(1));
  if (axis + std::ssize(*axes) != x->rank() || !HasShape(value, kept)) return std::nullopt;
  return Statistic{x, axis};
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
  const std::optional<Statistic> mean =
      MatchTrailing(ReduceKind::kMean, padded ? padded->x : spread);
  const Node* square = mean ? Primitive(mean->x, Opcode::kMul) : nullptr;
  const double epsilon = padded ? padded->scalar : 0;
  if (!mean || square == nullptr || square->inputs() != Values{x, x} || !std::isfinite(epsilon) ||
      epsilon < 0) {
    return nullptr;
  }
  NormOp op = {.axis = mean->axis, .epsilon = static_cast<float>(epsilon), .center = false};
  if (const Node* centered = Primitive(x, Opcode::kSub)) {
    const std::optional<Statistic> center = MatchTrailing(ReduceKind::kMean, centered->input(1));
    op.center = center && center->x == centered->input(0) && center->axis == op.axis;
    if (op.center) x = centered->input(0);
  }
  return r.Add(op, {x});
}

// The L2 norm of the rows of x as importers spell it, so that no square overflows:
// sqrt(sum((x / unit)^2)) * unit, where `unit` is a row's peak, clamped to positive numbers.
std::optional<Statistic> MatchLength(const Value* value) {
  const Node* product = Primitive(value, Opcode::kMul);
  if (product == nullptr) return std::nullopt;
  const Value* unit = product->input(1);
  const auto high = MatchWithScalar(unit, Opcode::kMin);
  const auto low = MatchWithScalar(high ? high->x : nullptr, Opcode::kMax);
  const auto sum = MatchTrailing(ReduceKind::kSum, BaseOf(product->input(0), 0.5));
  const Node* square = sum ? Primitive(sum->x, Opcode::kMul) : nullptr;
  const Node* scaled = square != nullptr ? Primitive(square->input(0), Opcode::kDiv) : nullptr;
  if (!low || !(low->scalar > 0 && high->scalar > 0) || scaled == nullptr ||
      square->input(0) != square->input(1) || scaled->input(1) != unit ||
      !SameShape(unit, product->input(0)) || !SameShape(scaled->input(0), sum->x)) {
    return std::nullopt;
  }
  return Statistic{scaled->input(0), sum->axis};
}

// x / divisor, where that may be the L2 norm of the rows of x, or the greater of it and a guard.
Value* ToUnitLength(Rewriter& r, Value* x, const Value* divisor) {
  const auto guard = MatchWithScalar(divisor, Opcode::kMax);
  const Value* norm = guard ? guard->x : divisor;
  const std::optional<Statistic> length = MatchLength(norm);
  if (!length || length->x != x || x->type() != DType::kFloat32 || !HasOneUser(norm) ||
      !HasOneUser(divisor)) {
    return nullptr;
  }
  const Shape row(std::span(x->shape()).subspan(length->axis));
  const auto size = Product(row).number();
  if (size.value_or(0) == 0) return nullptr;
  const auto count = static_cast<double>(*size);
  // Keeps a row of zeros from becoming NaN, and vanishes in rounding from any row above the guard.
  const auto epsilon =
      static_cast<float>(guard ? guard->scalar * guard->scalar / count * 0x1p-26 : 0);
  if (guard && !(guard->scalar > 0 && std::isnormal(epsilon))) return nullptr;
  Value* scale = r.Broadcast(r.Scalar(x->type(), 1 / std::sqrt(count)), row);
  Value* y = r.Add(NormOp{.axis = length->axis, .epsilon = epsilon, .center = false}, {x, scale});
  if (!guard) return y;
  // The greater divisor gives the smaller quotient.
  Value* bound =
      r.Apply(Opcode::kMul, {r.Apply(Opcode::kAbs, {x}), r.Scalar(x->type(), 1 / guard->scalar)});
  return r.Apply(Opcode::kMax, {r.Apply(Opcode::kMin, {y, bound}), r.Apply(Opcode::kNeg, {bound})});
}

}  // namespace

bool RecognizeNorm(Rewriter& r, Node& node) {
  const std::optional<Opcode> opcode = PrimitiveOpcode(node);
  if (!opcode || !AccumulatesInFloat32(node.output()->type())) return false;
  if (opcode == Opcode::kDiv) {
    return r.Replace(node, Normalize(r, node.input(0), BaseOf(node.input(1), 0.5))) ||
           r.Replace(node, ToUnitLength(r, node.input(0), node.input(1)));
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
