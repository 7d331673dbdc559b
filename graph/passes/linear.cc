#include "graph/passes/linear.h"

#include <algorithm>

#include "dnn/core/elements.h"
#include "dnn/core/views.h"
#include "graph/passes/match.h"

namespace tiercel::graph {
namespace {

// Exported index arithmetic is up to eight nodes deep.
constexpr int kMaxDepth = 10;

std::optional<Linear> LinearAt(const Value* value, int depth);

// The same function on a shape that `from` broadcasts to.
std::optional<Linear> Spread(std::optional<Linear> linear, const Shape& from, const Shape& to) {
  if (!linear) return std::nullopt;
  Shape steps(to.size() - from.size(), 0);
  for (int axis = 0; axis < from.size(); ++axis) {
    if (linear->steps[axis] != 0 && from[axis] != to[steps.size()]) return std::nullopt;
    steps.push_back(linear->steps[axis]);
  }
  return Linear{linear->offset, steps};
}

std::optional<Linear> LinearConstant(const Value* value) {
  const TensorDesc desc = TensorDesc::Dense(value->type(), value->fixed_shape().value_or(Dims()));
  if (desc.elements() == 0) return std::nullopt;
  const auto at = [&](int64_t i) { return Dim(LoadScalar(value->data(), desc.type, i).integer); };
  Linear linear = {at(0), {}};
  for (int axis = 0; axis < desc.rank(); ++axis) {
    linear.steps.push_back(desc.shape[axis] > 1 ? at(desc.strides[axis]) - at(0) : Dim(0));
  }
  for (int64_t i = 0; i < desc.elements(); ++i) {
    Dim expected = linear.offset;
    for (int axis = 0; axis < desc.rank(); ++axis) {
      expected = expected + linear.steps[axis] * (i / desc.strides[axis] % desc.shape[axis]);
    }
    if (at(i) != expected) return std::nullopt;
  }
  return linear;
}

std::optional<Linear> LinearArithmetic(const Node& node, Opcode opcode, int depth) {
  if (opcode != Opcode::kAdd && opcode != Opcode::kSub && opcode != Opcode::kMul)
    return std::nullopt;
  const auto operand = [&](int i) {
    return Spread(LinearAt(node.input(i), depth), node.input(i)->shape(), node.output()->shape());
  };
  std::optional<Linear> a = operand(0);
  std::optional<Linear> b = a ? operand(1) : std::nullopt;
  if (!a || !b) return std::nullopt;
  if (opcode == Opcode::kMul && !b->IsUniform()) std::swap(a, b);
  if (opcode == Opcode::kMul && !b->IsUniform()) return std::nullopt;
  const auto combine = [&](const Dim& x, const Dim& y) {
    return opcode == Opcode::kMul ? x * b->offset : opcode == Opcode::kAdd ? x + y : x - y;
  };
  a->offset = combine(a->offset, b->offset);
  for (int i = 0; i < a->steps.size(); ++i) a->steps[i] = combine(a->steps[i], b->steps[i]);
  return a;
}

std::optional<Linear> LinearComparison(const Node& node, Opcode opcode, int depth) {
  if (opcode == Opcode::kNot) {
    const std::optional<Linear> margin = LinearAt(node.input(0), depth);
    return margin ? std::optional(Negation(*margin)) : std::nullopt;
  }
  const bool orders = opcode == Opcode::kLess || opcode == Opcode::kLessEqual;
  if (!orders || node.input(0)->type() == DType::kBool) return std::nullopt;
  std::optional<Linear> excess = LinearArithmetic(node, Opcode::kSub, depth);
  if (!excess) return std::nullopt;
  if (opcode == Opcode::kLessEqual) excess->offset = excess->offset - 1;
  return Negation(*excess);
}

std::optional<Linear> LinearView(const Node& node, int depth) {
  const Shape& from = node.input(0)->shape();
  const Shape& to = node.output()->shape();
  std::optional<Linear> linear = LinearAt(node.input(0), depth);
  if (!linear) return std::nullopt;
  if (node.As<BroadcastOp>() != nullptr) return Spread(linear, from, to);
  if (const auto* transpose = node.As<TransposeOp>()) {
    return Linear{linear->offset, Permuted(linear->steps, transpose->permutation)};
  }
  if (node.As<ReshapeOp>() != nullptr) {
    if (WithoutUnits(from) != WithoutUnits(to)) return std::nullopt;
    Shape steps;
    for (int axis = 0, next = 0; axis < to.size(); ++axis) {
      while (to[axis] != 1 && from[next] == 1) ++next;
      steps.push_back(to[axis] == 1 ? Dim(0) : linear->steps[next++]);
    }
    return Linear{linear->offset, steps};
  }
  // A start beyond the end is clamped, but then there are no elements to be wrong about.
  const auto starts = node.input(1)->integers();
  const auto axes = AxesOf(node.input(3), from.size());
  const auto steps = node.input(4)->integers();
  if (!starts || !axes || !steps) return std::nullopt;
  for (size_t k = 0; k < axes->size(); ++k) {
    if ((*starts)[k] < 0 || (*steps)[k] != 1) return std::nullopt;
    linear->offset = linear->offset + linear->steps[(*axes)[k]] * (*starts)[k];
  }
  return linear;
}

std::optional<Linear> LinearAt(const Value* value, int depth) {
  if (!value->has_rank() || depth > kMaxDepth) return std::nullopt;
  // Arithmetic on narrower integers may wrap.
  const bool wide = value->type() == DType::kInt64;
  if (value->is_constant() && (wide || value->type() == DType::kInt32))
    return LinearConstant(value);
  if (const auto& contents = value->facts().contents; wide && contents && contents->size() == 1) {
    return Linear{(*contents)[0], Shape(value->rank(), 0)};
  }
  const Node* node = value->producer();
  if (node == nullptr || (!wide && value->type() != DType::kBool)) return std::nullopt;
  std::optional<Linear> linear;
  if (node->As<IotaOp>() != nullptr) {
    linear = {0, {1}};
  } else if (const std::optional<Opcode> opcode = PrimitiveOpcode(*node)) {
    linear = (wide ? LinearArithmetic : LinearComparison)(*node, *opcode, depth + 1);
  } else if (IsView(node->op())) {
    linear = LinearView(*node, depth + 1);
  }
  for (int axis = 0; linear && axis < value->rank(); ++axis) {
    if (value->shape()[axis] == 1) linear->steps[axis] = 0;
  }
  return linear;
}

}  // namespace

bool Linear::IsUniform() const {
  return std::ranges::all_of(steps, [](const Dim& step) { return step == 0; });
}

std::optional<Linear> LinearOf(const Value* value) { return LinearAt(value, 0); }

Linear Negation(Linear margin) {
  margin.offset = Dim(-1) - margin.offset;
  for (Dim& step : margin.steps) step = Dim(0) - step;
  return margin;
}

}  // namespace tiercel::graph
