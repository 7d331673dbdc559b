// MatMul(guard(Softmax(masks and scales(MatMul(q, k^T)))), v), read from the end backward.

#include <algorithm>
#include <cmath>
#include <utility>

#include "dnn/core/elements.h"
#include "graph/passes/magnitudes.h"
#include "graph/passes/match.h"
#include "graph/passes/rules.h"

namespace tiercel::graph {
namespace {

// A scale, a position bias, two masks and the Reshapes around one, with room to spare.
constexpr int kMaxScoreSteps = 8;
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
};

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
  if (opcode != Opcode::kAdd && opcode != Opcode::kSelect) return false;
  const bool selects = opcode == Opcode::kSelect;
  for (int i = selects ? 1 : 0; i < step.input_count(); ++i) {
    if (!SameShape(step.input(i), value) || (selects && !IsMaskFill(step.input(3 - i)))) continue;
    Scores attempt = scores;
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
    mask = term.step->As<ReshapeOp>() != nullptr
               ? Regrouped(r, mask, term.step->input(0)->shape(), term.step->output()->shape())
               : r.Repeat(*term.step, inputs);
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
std::pair<Dim, Dim> BatchAndHeads(const Value* q) {
  const Shape& shape = q->shape();
  const int leading = shape.size() - 2;
  const Dim all = Product(std::span(shape).first(leading));
  if (leading >= 2) return {Product(std::span(shape).first(leading - 1)), shape[leading - 1]};
  const Node* reshape = MadeBy<ReshapeOp>(q);
  const Shape split = reshape != nullptr ? reshape->input(0)->shape() : Shape();
  if (split.size() == 4 && split[0] * split[1] == all) return {split[0], split[1]};
  if (MadeBy<TransposeOp>(q) != nullptr) return {1, all};
  return {all, 1};
}

// A mask that broadcasts to `scores`, as one that broadcasts to [batch, heads, Sq, Sk].
Value* MaskOfRank4(Rewriter& r, Value* mask, const Shape& scores, const Dim& batch,
                   const Dim& heads) {
  if (mask == nullptr || scores.size() == 4) return r.RaiseRank(mask, 4);
  const int leading = scores.size() - 2;
  const Shape shape = Padded(mask->shape(), scores.size());
  const auto varying = std::span(shape).first(leading);
  const bool shared = Product(varying) == 1;
  if (!shared && !std::ranges::equal(varying, std::span(scores).first(leading))) return nullptr;
  return r.Reshape(mask, {shared ? 1 : batch, shared ? 1 : heads, shape[leading], shape.back()});
}

bool SameLeadingDims(const Value* a, const Value* b) {
  return a->rank() >= 2 && a->rank() == b->rank() &&
         std::equal(a->shape().begin(), a->shape().end() - 2, b->shape().begin());
}

}  // namespace

bool RecognizeAttention(Rewriter& r, Node& node) {
  if (node.As<MatMulOp>() == nullptr || BareGemm(node.output()) == nullptr ||
      !AccumulatesInFloat32(node.output()->type()) || OnlyUse(node.input(0)) == nullptr) {
    return false;
  }
  const Value* weights = Unguarded(node.input(0));
  const Node* softmax = MadeBy<SoftmaxOp>(weights);
  Scores scores;
  if (softmax == nullptr || softmax->As<SoftmaxOp>()->log ||
      softmax->As<SoftmaxOp>()->axis != weights->rank() - 1 ||
      !MatchScores(softmax->input(0), 0, scores) || !SameShape(scores.matmul->output(), weights)) {
    return false;
  }
  Value* q = scores.matmul->input(0);
  Value* k = scores.matmul->input(1);
  Value* v = node.input(1);
  if (!HasModerateScales(scores, q->type()) ||
      (scores.masks.size() > 1 && std::ranges::any_of(scores.masks, MayUndoAMask)) ||
      !SameLeadingDims(q, k) || !SameLeadingDims(q, v))
    return false;
  const bool guarded = weights != node.input(0);
  if (guarded && std::ranges::any_of(scores.masks, MayMakeNan)) return false;

  double scale = scores.scale;
  q = Unscaled(r, q, scale);
  k = Unscaled(r, k, scale);
  if (q == nullptr || k == nullptr || !std::isnormal(static_cast<float>(scale))) return false;
  const auto [batch, heads] = BatchAndHeads(q);
  const auto by_head = [&](Value* x) {
    return r.Reshape(x, {batch, heads, x->shape()[x->rank() - 2], x->shape().back()});
  };
  Values inputs = {r.Transpose(by_head(q), {0, 2, 1, 3}), r.Transpose(by_head(k), {0, 3, 1, 2}),
                   r.Transpose(by_head(v), {0, 2, 1, 3})};
  if (!scores.masks.empty()) {
    inputs.push_back(
        MaskOfRank4(r, BuildMask(r, scores, q->type()), weights->shape(), batch, heads));
  }
  const AttentionOp op = {.scale = static_cast<float>(scale)};
  return r.Replace(node,
                   r.Reshape(r.Transpose(r.Add(op, inputs), {0, 2, 1, 3}), node.output()->shape()));
}

}  // namespace tiercel::graph
