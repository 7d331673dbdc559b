// MatMul(guard(Softmax(masks and scales(MatMul(q, k^T)))), v), read from the end backward.

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <utility>

#include "dnn/core/elements.h"
#include "graph/passes/magnitudes.h"
#include "graph/passes/match.h"
#include "graph/passes/rules.h"

namespace tiercel::graph {
namespace {

// A scale, a Cast, a position bias, two masks and the Reshapes around one, with room to spare.
constexpr int kMaxScoreSteps = 10;
// Past this, the exponential of a score's bias would overflow.
constexpr double kLargestBias = 88;

// A step that adds to the scores or regroups them, and the scale that later steps apply to it.
struct MaskTerm {
  const Node* step;
  int scores_input;
  double scale;
};

struct Scores {
  const Node* matmul = nullptr;
  double scale = 1;
  std::vector<MaskTerm> masks;
  bool needs_float32 = false;
};

// float16's lowest value is too near to hide a score that is added to it. It is float32's lowest
// that does what selecting it did.
bool IsHalfFill(const Value* value) {
  return value->type() == DType::kFloat16 && ScalarOf(value) == -kHalfMax;
}

bool IsRegrouping(const MaskTerm& term) { return term.step->As<ReshapeOp>() != nullptr; }

// Whether both are stacks of matrices of one shape.
bool SameMatrices(const Value* a, const Value* b) {
  return a->rank() >= 2 && b->rank() >= 2 &&
         std::ranges::equal(std::span(a->shape()).last(2), std::span(b->shape()).last(2));
}

// Whether `x` may be as large as `whole`, to which it broadcasts. Sizes that cannot be proved equal
// mostly are, and then broadcasting is free. What is known to be shared would be copied.
bool MayFill(const Shape& x, const Shape& whole) {
  const auto fills = [](const Dim& a, const Dim& b) { return a != 1 || b == 1; };
  return x.size() >= 2 && std::ranges::equal(x, whole, fills);
}

bool MatchScores(const Value* value, int depth, Scores& scores) {
  if (depth > kMaxScoreSteps || OnlyUse(value) == nullptr || value->producer() == nullptr) {
    return false;
  }
  const Node& step = *value->producer();
  if (step.As<MatMulOp>() != nullptr) {
    scores.matmul = BareGemm(value);
    return scores.matmul != nullptr;
  }
  if (const auto scaled = MatchScaled(value)) {
    scores.scale *= scaled->scalar;
    return MatchScores(scaled->x, depth + 1, scores);
  }
  if (step.As<ReshapeOp>() != nullptr) {
    scores.masks.push_back({&step, 0, scores.scale});
    return step.input(0)->has_rank() && value->has_rank() &&
           MatchScores(step.input(0), depth + 1, scores);
  }
  const std::optional<Opcode> opcode = PrimitiveOpcode(step);
  if (opcode == Opcode::kCast) {
    scores.needs_float32 = true;
    return value->type() == DType::kFloat32 && IsHalfWidth(step.input(0)->type()) &&
           MatchScores(step.input(0), depth + 1, scores);
  }
  if (opcode != Opcode::kAdd && opcode != Opcode::kSelect) return false;
  const bool selects = opcode == Opcode::kSelect;
  for (int i = selects ? 1 : 0; i < step.input_count(); ++i) {
    const bool half_fill = selects && IsHalfFill(step.input(3 - i));
    if (!MayFill(step.input(i)->shape(), value->shape()) ||
        (selects && !half_fill && !IsMaskFill(step.input(3 - i)))) {
      continue;
    }
    Scores attempt = scores;
    attempt.needs_float32 |= half_fill;
    attempt.masks.push_back({&step, i, scores.scale});
    if (MatchScores(step.input(i), depth + 1, attempt)) {
      scores = std::move(attempt);
      return true;
    }
  }
  return false;
}

// `mask` broadcasts to `from`. Gives what broadcasts in the same way to `to`, a Reshape of that.
Value* Regrouped(Rewriter& r, Value* mask, const Shape& from, const Shape& to) {
  if (mask == nullptr) return nullptr;
  std::span<const Dim> varying = mask->shape();
  while (!varying.empty() && varying[0] == 1) varying = varying.subspan(1);
  const size_t count = varying.size();
  const bool untouched = std::ssize(varying) <= to.size() &&
                         std::ranges::equal(std::span(from).last(count), std::span(to).last(count));
  return untouched ? r.Reshape(mask, Shape(varying)) : r.Reshape(r.Broadcast(mask, from), to);
}

// Applies the masking steps to zeros in place of the scores.
Value* BuildMask(Rewriter& r, const Scores& scores, DType type) {
  Value* mask = r.Scalar(type, 0);
  for (size_t i = scores.masks.size(); i-- > 0;) {
    const MaskTerm& term = scores.masks[i];
    Values inputs = term.step->inputs();
    inputs[term.scores_input] = mask;
    const double later = i > 0 ? scores.masks[i - 1].scale : 1;
    if (IsRegrouping(term)) {
      mask = Regrouped(r, mask, term.step->input(0)->shape(), term.step->output()->shape());
    } else {
      const Opcode opcode = *PrimitiveOpcode(*term.step);
      Value*& other = inputs[(opcode == Opcode::kSelect ? 3 : 1) - term.scores_input];
      other = opcode == Opcode::kSelect && IsHalfFill(other) ? r.Scalar(type, -FLT_MAX)
                                                             : r.Cast(other, type);
      mask = r.Apply(opcode, inputs);
    }
    mask = r.Apply(Opcode::kMul, {mask, r.Scalar(type, term.scale / later)});
  }
  return mask;
}

// PyTorch zeroes the rows that a mask leaves empty with Select(p == p, p, 0).
Value* Unguarded(Value* weights) {
  const Node* select = Primitive(weights, Opcode::kSelect);
  const Node* test = select != nullptr ? Primitive(select->input(0), Opcode::kEqual) : nullptr;
  if (test == nullptr || OnlyUse(test->output()) == nullptr) return weights;
  Value* p = select->input(1);
  const bool guard =
      test->inputs() == Values{p, p} && p->uses().size() == 3 && ScalarOf(select->input(2)) == 0.0;
  return guard ? p : weights;
}

// The worst that a mask's infinite constants can have become, as far back as masks are made.
enum class Extreme : uint8_t { kNone, kMinusInfinity, kNanOrInfinity };
Extreme ExtremeOf(const Value* mask, int depth) {
  constexpr Opcode kKeeping[] = {Opcode::kSelect, Opcode::kAdd, Opcode::kMin, Opcode::kMax,
                                 Opcode::kCast};
  Extreme worst = Extreme::kNone;
  if (!IsFloat(mask->type())) return worst;
  const size_t count = mask->is_constant() ? mask->byte_size() / SizeOf(mask->type()) : 0;
  for (size_t i = 0; i < count; ++i) {
    const double x = LoadScalar(mask->data(), mask->type(), static_cast<int64_t>(i)).real;
    if (!(x < INFINITY)) return Extreme::kNanOrInfinity;
    if (x == -INFINITY) worst = Extreme::kMinusInfinity;
  }
  const Node* node = mask->producer();
  if (node == nullptr || depth == 0) return worst;
  for (const Value* x : node->inputs()) worst = std::max(worst, ExtremeOf(x, depth - 1));
  const std::optional<Opcode> opcode = PrimitiveOpcode(*node);
  const auto scaled = MatchScaled(mask);
  const bool keeps =
      opcode ? std::ranges::count(kKeeping, *opcode) != 0 || (scaled && scaled->scalar > 0)
             : IsLight(*node) && node->As<ReduceOp>() == nullptr;
  return keeps || worst == Extreme::kNone ? worst : Extreme::kNanOrInfinity;
}

// The guard zeroes any row of NaN, and Attention only one whose scores are all -inf.
bool MayMakeNan(const MaskTerm& term) {
  constexpr int kDepth = 6;
  for (int i = 0; i < term.step->input_count(); ++i) {
    if (i != term.scores_input && ExtremeOf(term.step->input(i), kDepth) == Extreme::kNanOrInfinity)
      return true;
  }
  return false;
}

// The terms are summed before they meet the scores. That is no loss for a large negative one, which
// hides a score either way, unless a large positive one brings it back.
bool MayUndoAMask(const MaskTerm& term) {
  return std::ranges::any_of(term.step->inputs(), [](const Value* x) {
    return IsRoundingAddend(x) && Magnitudes::Of(x).greatest_positive > kLargestBias;
  });
}

// Whether the scales that BuildMask applies are ordinary numbers of the mask's type.
bool HasModerateScales(const Scores& scores, DType type) {
  double later = 1;
  return std::ranges::all_of(scores.masks, [&](const MaskTerm& term) {
    const double ratio = term.scale / std::exchange(later, term.scale);
    return type == DType::kFloat16 ? ratio >= kHalfMinNormal && ratio <= kHalfMax
                                   : ratio > 0 && std::isnormal(static_cast<float>(ratio));
  });
}

// `x` without a scale that is applied to it, perhaps before a Transpose.
Value* Unscaled(Rewriter& r, Value* x, double& scale) {
  const Node* transpose = MadeBy<TransposeOp>(x);
  const auto scaled = MatchScaled(transpose != nullptr ? transpose->input(0) : x);
  if (!scaled) return x;
  scale *= scaled->scalar;
  return transpose != nullptr ? r.Repeat(*transpose, {scaled->x}) : scaled->x;
}

// Splits the leading dimensions into a batch and heads, so that the model's own views cancel.
std::pair<Dim, Dim> BatchAndHeads(const Value* q, const Shape& shape) {
  const int leading = shape.size() - 2;
  const Dim all = Product(std::span(shape).first(leading));
  if (leading >= 2) return {Product(std::span(shape).first(leading - 1)), shape[leading - 1]};
  const Node* reshape = MadeBy<ReshapeOp>(q);
  const Shape split = reshape != nullptr ? reshape->input(0)->shape() : Shape();
  if (split.size() == 4 && split[0] * split[1] == all) return {split[0], split[1]};
  if (MadeBy<TransposeOp>(q) != nullptr) return {1, all};
  return {all, 1};
}

// A stack of matrices of that size, with the leading dimensions of `like`.
Shape StackOf(Shape like, const Dim& rows, const Dim& columns) {
  like[like.size() - 2] = rows;
  like.back() = columns;
  return like;
}

// A mask that broadcasts to `scores`, as one that broadcasts to [batch, heads, Sq, Sk].
Value* MaskOfRank4(Rewriter& r, Value* mask, const Shape& scores, const Dim& batch,
                   const Dim& heads) {
  if (mask == nullptr || scores.size() == 4) return r.RaiseRank(mask, 4);
  const int leading = scores.size() - 2;
  const Shape shape = Padded(mask->shape(), scores.size());
  const auto varying = std::span(shape).first(leading);
  const bool shared = Product(varying) == 1;
  if (!shared) {
    const Shape full = StackOf(scores, shape[leading], shape.back());
    if (!MayFill(shape, full)) return nullptr;
    mask = r.Broadcast(mask, full);
  }
  return r.Reshape(mask, {shared ? 1 : batch, shared ? 1 : heads, shape[leading], shape.back()});
}

// Reads through the Reshapes and the narrowing Cast that may lie between a Softmax and its MatMul.
Value* BeforeViews(Value* weights, Scores& scores) {
  for (int depth = 0; depth < kMaxScoreSteps && OnlyUse(weights) != nullptr; ++depth) {
    const Node* step = weights->producer();
    if (MadeBy<ReshapeOp>(weights) != nullptr && SameMatrices(step->input(0), weights)) {
      scores.masks.push_back({step, 0, 1});
    } else if (Primitive(weights, Opcode::kCast) == nullptr || !IsHalfWidth(weights->type()) ||
               step->input(0)->type() != DType::kFloat32) {
      return weights;
    } else {
      scores.needs_float32 = true;
    }
    weights = step->input(0);
  }
  return nullptr;
}

// Whether broadcasting the operands to `whole` beforehand does what the steps on the scores do.
bool MayBroadcastFirst(const Rewriter& r, const Scores& scores, const Value* weights,
                       const Shape& whole) {
  const auto enlarges = [](const MaskTerm& term) {
    return !IsRegrouping(term) &&
           !SameShape(term.step->input(term.scores_input), term.step->output());
  };
  if (std::ranges::any_of(scores.masks, IsRegrouping) &&
      (std::ranges::any_of(scores.masks, enlarges) ||
       !SameShape(scores.matmul->output(), weights))) {
    return false;
  }
  if (HasShape(scores.matmul->output(), whole)) return true;
  // A size that only those steps tell would keep them running.
  const auto is_of_scores = [&](const Value* x) {
    return x->producer() == scores.matmul ||
           std::ranges::count(scores.masks, x->producer(), &MaskTerm::step) != 0;
  };
  const std::optional<ShapeCode> sizes = r.shape_sources().Compile(whole);
  return sizes && std::ranges::none_of(sizes->inputs, is_of_scores);
}

}  // namespace

bool RecognizeAttention(Rewriter& r, Node& node) {
  if (node.As<MatMulOp>() == nullptr || BareGemm(node.output()) == nullptr ||
      !AccumulatesInFloat32(node.output()->type())) {
    return false;
  }
  Scores scores;
  Value* shares = BeforeViews(node.input(0), scores);
  if (shares == nullptr) return false;
  const Value* weights = Unguarded(shares);
  const Node* softmax = MadeBy<SoftmaxOp>(weights);
  if (softmax == nullptr || softmax->As<SoftmaxOp>()->log ||
      softmax->As<SoftmaxOp>()->axis != weights->rank() - 1 ||
      !MatchScores(softmax->input(0), 0, scores)) {
    return false;
  }
  const Shape result = node.output()->shape();
  Value* q = scores.matmul->input(0);
  Value* k = scores.matmul->input(1);
  Value* v = node.input(1);
  const auto is_stack = [&](const Value* x) {
    return x->rank() >= 2 && x->rank() == result.size();
  };
  if (!std::ranges::all_of(Values{q, k, v, node.input(0)}, is_stack)) return false;
  const Dim& queries = result[result.size() - 2];
  const Dim keys = node.input(0)->shape().back();
  const Shape whole = StackOf(result, queries, keys);
  const Shape q_shape = StackOf(result, queries, q->shape().back());
  // In multi-query attention, one head of keys and values is broadcast to all the queries' heads.
  const bool has_one_head = result.size() == 4 && k->shape()[1] == 1 && v->shape()[1] == 1;
  Shape shared = result;
  if (has_one_head) shared[1] = 1;
  const Shape k_shape = StackOf(shared, k->shape()[k->rank() - 2], keys);
  const Shape v_shape = StackOf(shared, v->shape()[v->rank() - 2], v->shape().back());
  if (!AccumulatesInFloat32(q->type()) || !MayFill(q->shape(), q_shape) ||
      !MayFill(k->shape(), k_shape) || !MayFill(v->shape(), v_shape) ||
      !MayBroadcastFirst(r, scores, node.input(0), whole)) {
    return false;
  }
  const DType type = scores.needs_float32 ? DType::kFloat32 : q->type();
  if (!HasModerateScales(scores, type) ||
      (scores.masks.size() > 1 && std::ranges::any_of(scores.masks, MayUndoAMask))) {
    return false;
  }
  const bool guarded = weights != shares;
  if (guarded && std::ranges::any_of(scores.masks, MayMakeNan)) return false;

  double scale = scores.scale;
  q = Unscaled(r, q, scale);
  k = Unscaled(r, k, scale);
  if (q == nullptr || k == nullptr || !std::isnormal(static_cast<float>(scale))) return false;
  const auto [batch, heads] = BatchAndHeads(q, whole);
  const auto by_head = [&](Value* x, const Shape& stack, const Dims& order) {
    const Shape split =
        stack.size() == 4 ? stack : Shape{batch, heads, stack[stack.size() - 2], stack.back()};
    x = r.Cast(x, type);
    if (stack.size() != 4) x = r.Reshape(r.Broadcast(x, stack), split);
    // In this order the Transpose can cancel the model's own.
    return r.Broadcast(r.Transpose(x, order), Permuted(split, order));
  };
  Values inputs = {by_head(q, q_shape, {0, 2, 1, 3}), by_head(k, k_shape, {0, 3, 1, 2}),
                   by_head(v, v_shape, {0, 2, 1, 3})};
  if (!scores.masks.empty())
    inputs.push_back(MaskOfRank4(r, BuildMask(r, scores, type), whole, batch, heads));
  const AttentionOp op = {.scale = static_cast<float>(scale)};
  Value* y = r.Transpose(r.Cast(r.Add(op, inputs), node.output()->type()), {0, 2, 1, 3});
  return r.Replace(node, r.Reshape(y, result));
}

}  // namespace tiercel::graph
