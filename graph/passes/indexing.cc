// Exporters spell "the first n positions" and "every row and column" as Gathers of computed
// indices. Knowing the indices as a linear function of their own position turns those into views.

#include <algorithm>

#include "dnn/core/elements.h"
#include "graph/passes/match.h"
#include "graph/passes/rules.h"

namespace tiercel::graph {
namespace {

// Exported index arithmetic is five or six nodes deep.
constexpr int kMaxDepth = 8;

// The element at position p is offset + the sum of steps[axis] * p[axis]. A dimension of size 1
// has step 0.
struct Linear {
  Dim offset;
  Shape steps;
};

std::optional<Linear> LinearOf(const Value* value, int depth = 0);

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

bool IsUniform(const Linear& linear) {
  return std::ranges::all_of(linear.steps, [](const Dim& step) { return step == 0; });
}

std::optional<Linear> LinearArithmetic(const Node& node, Opcode opcode, int depth) {
  if (opcode != Opcode::kAdd && opcode != Opcode::kSub && opcode != Opcode::kMul)
    return std::nullopt;
  const auto operand = [&](int i) {
    return Spread(LinearOf(node.input(i), depth), node.input(i)->shape(), node.output()->shape());
  };
  std::optional<Linear> a = operand(0);
  std::optional<Linear> b = a ? operand(1) : std::nullopt;
  if (!a || !b) return std::nullopt;
  if (opcode == Opcode::kMul && !IsUniform(*b)) std::swap(a, b);
  if (opcode == Opcode::kMul && !IsUniform(*b)) return std::nullopt;
  const auto combine = [&](const Dim& x, const Dim& y) {
    return opcode == Opcode::kMul ? x * b->offset : opcode == Opcode::kAdd ? x + y : x - y;
  };
  a->offset = combine(a->offset, b->offset);
  for (int i = 0; i < a->steps.size(); ++i) a->steps[i] = combine(a->steps[i], b->steps[i]);
  return a;
}

std::optional<Linear> LinearView(const Node& node, int depth) {
  const Shape& from = node.input(0)->shape();
  const Shape& to = node.output()->shape();
  std::optional<Linear> linear = LinearOf(node.input(0), depth);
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

std::optional<Linear> LinearOf(const Value* value, int depth) {
  if (!value->has_rank() || depth > kMaxDepth) return std::nullopt;
  // Arithmetic on narrower integers may wrap.
  const bool wide = value->type() == DType::kInt64;
  if (value->is_constant() && (wide || value->type() == DType::kInt32))
    return LinearConstant(value);
  if (const auto& contents = value->facts().contents; wide && contents && contents->size() == 1) {
    return Linear{(*contents)[0], Shape(value->rank(), 0)};
  }
  const Node* node = value->producer();
  if (node == nullptr || !wide) return std::nullopt;
  std::optional<Linear> linear;
  if (node->As<IotaOp>() != nullptr) {
    linear = {0, {1}};
  } else if (const std::optional<Opcode> opcode = PrimitiveOpcode(*node)) {
    linear = LinearArithmetic(*node, *opcode, depth + 1);
  } else if (node->As<ReshapeOp>() != nullptr || node->As<TransposeOp>() != nullptr ||
             node->As<BroadcastOp>() != nullptr || node->As<SliceOp>() != nullptr) {
    linear = LinearView(*node, depth + 1);
  }
  for (int axis = 0; linear && axis < value->rank(); ++axis) {
    if (value->shape()[axis] == 1) linear->steps[axis] = 0;
  }
  return linear;
}

// Slices `count` elements from `start` on. If there are fewer, the Gather would have failed; so
// does the Reshape that follows.
Value* Take(Rewriter& r, Value* x, int axis, const Dim& start, const Dim& count) {
  if (x == nullptr) return nullptr;
  if (r.symbols().ProveLessEqual(0, start)) return r.Slice(x, axis, start, start + count);
  const Dim from_front = start + x->shape()[axis];
  if (!r.symbols().ProveLessEqual(start + count, 0) || !r.symbols().ProveLessEqual(0, from_front)) {
    // The last element of a dimension that may be empty.
    return start == -1 && count == 1 ? r.Slice(x, axis, start, INT64_MAX) : nullptr;
  }
  return r.Slice(x, axis, from_front, from_front + count);
}

// Indices that count up by one in row-major order.
Value* SlicesAsView(Rewriter& r, const Node& node, int axis) {
  const Value* indices = node.input(1);
  const std::optional<Linear> linear = LinearOf(indices);
  if (!linear) return nullptr;
  Dim count = 1;
  for (int i = indices->rank() - 1; i >= 0; --i) {
    if (indices->shape()[i] != 1 && linear->steps[i] != count) return nullptr;
    count = count * indices->shape()[i];
  }
  // A Slice of known sizes that falls short would make the Reshape invalid before the run.
  if (r.symbols().ProveLessEqual(node.input(0)->shape()[axis] + 1, linear->offset + count)) {
    return nullptr;
  }
  return Take(r, node.input(0), axis, linear->offset, count);
}

// Tuples whose k-th entry counts up along the k-th dimension that varies.
Value* TuplesAsView(Rewriter& r, const Node& node) {
  const Node* concat = MadeBy<ConcatOp>(node.input(1));
  const Shape grid = node.input(1)->shape();
  const int last = grid.size() - 1;
  if (concat == nullptr || concat->As<ConcatOp>()->axis != last ||
      grid[last] != concat->input_count()) {
    return nullptr;
  }
  std::vector<std::pair<Dim, Dim>> ranges;
  int axis = 0;
  for (const Value* entry : concat->inputs()) {
    const std::optional<Linear> linear = LinearOf(entry);
    if (!linear || entry->shape()[last] != 1) return nullptr;
    while (axis < last && grid[axis] == 1) ++axis;
    Shape along(grid.size(), 0);
    along[axis] = 1;
    const bool counts = axis < last && linear->steps == along;
    if (!counts && !IsUniform(*linear)) return nullptr;
    ranges.emplace_back(linear->offset, counts ? grid[axis++] : Dim(1));
  }
  if (Product(std::span(grid).subspan(axis, last - axis)) != 1) return nullptr;
  Value* view = node.input(0);
  for (int k = 0; k < std::ssize(ranges); ++k) {
    view = Take(r, view, k, ranges[k].first, ranges[k].second);
  }
  return view;
}

// The least or the greatest element, or Unknown.
Dim Extreme(const Symbols& symbols, const Linear& linear, const Shape& shape, bool greatest) {
  Dim extreme = linear.offset;
  for (int axis = 0; axis < shape.size(); ++axis) {
    const Dim& step = linear.steps[axis];
    const bool rises = symbols.ProveLessEqual(0, step);
    if (!rises && !symbols.ProveLessEqual(step, 0)) return Dim::Unknown();
    if (rises == greatest) extreme = extreme + step * (shape[axis] - 1);
  }
  return extreme;
}

}  // namespace

bool GatherAsView(Rewriter& r, Node& node) {
  const auto* gather = node.As<GatherOp>();
  if (gather == nullptr || !node.output()->has_rank()) return false;
  Value* view = nullptr;
  if (gather->mode == GatherMode::kSlices) view = SlicesAsView(r, node, gather->axis);
  if (gather->mode == GatherMode::kTuples && gather->axis == 0) view = TuplesAsView(r, node);
  return r.Replace(node, r.Reshape(view, node.output()->shape()));
}

bool CompareIndices(Rewriter& r, Node& node) {
  const std::optional<Opcode> opcode = PrimitiveOpcode(node);
  if (opcode != Opcode::kLess && opcode != Opcode::kLessEqual) return false;
  const std::optional<Linear> margin = LinearArithmetic(node, Opcode::kSub, 0);
  if (!margin) return false;
  const Symbols& symbols = r.symbols();
  const Shape shape = node.output()->shape();
  const Dim limit = opcode == Opcode::kLess ? -1 : 0;
  const bool always = symbols.ProveLessEqual(Extreme(symbols, *margin, shape, true), limit);
  const bool never = symbols.ProveLessEqual(limit + 1, Extreme(symbols, *margin, shape, false));
  if (!always && !never) return false;
  return r.Replace(node, r.Broadcast(r.Scalar(DType::kBool, always ? 1 : 0), shape));
}

}  // namespace tiercel::graph
