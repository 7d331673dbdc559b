#include "serialization/onnx/lowerings/attention.h"

#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"

namespace tiercel::onnx {
namespace {

// Keys or values as [B, H, S, D], with each head repeated for the queries that share it.
Tensor ForEachQueryHead(Tensor x, Tensor heads) {
  const Tensor shared = SwapHeads(Widened(x));
  if (ProvablyEqual(heads, x.Dim(2))) return shared;
  return shared.Gather(1, x.emit().Iota(heads) / (heads / x.Dim(2)));
}

Tensor ScaledScores(Tensor x, double scale, Tensor head_size) {
  return scale != 0 ? x * scale : x / Apply(kSqrt, head_size.Cast(x.type()));
}

}  // namespace

Tensor SplitHeads(Tensor x, const TensorOrNumber& heads) {
  x.RequireShape("an input with its heads joined,", {-1, -1, -1});
  return x.Reshape({x.Dim(0), x.Dim(1), heads, x.Dim(2) / heads});
}

Tensor MergeHeads(Tensor x) { return x.Reshape({x.Dim(0), x.Dim(1), x.Elements(2, 4)}); }

Tensor SwapHeads(Tensor x) { return x.Transpose({0, 2, 1, 3}); }

Tensor Attention::Recall(Tensor keys, Tensor values) {
  k = SwapHeads(Concat(2, {keys, SwapHeads(k)}));
  v = SwapHeads(Concat(2, {values, SwapHeads(v)}));
  return keys.Dim(2);
}

void Attention::AddMask(Tensor addend) {
  addend = addend.Cast(q.type()).Unsqueeze(Range(0, 4 - addend.rank()));
  mask = mask ? *mask + addend : addend;
}

void Attention::Restrict(Tensor visible) {
  AddMask(Select(visible, q.emit().Number(q.type(), 0), -INFINITY));
}

void Attention::MakeCausal(Tensor earlier_keys) {
  causal = earlier_keys.rank() == 0 && ProvablyEqual(earlier_keys + q.Dim(1), k.Dim(1));
  if (!causal) Restrict(KeyPositions() <= QueryPositions() + earlier_keys);
}

void Attention::AddSinks(Tensor logits) {
  const auto per_query = [&](Tensor x, const TensorOrNumber& keys) {
    return x.Broadcast({q.Dim(0), q.Dim(2), q.Dim(1), keys});
  };
  const Tensor earlier = mask.value_or(q.emit().Number(q.type(), 0));
  mask = Concat(
      3, {per_query(earlier, k.Dim(1)), per_query(logits.Cast(q.type()).AlongAxis(1, 4), 1)});
  k = k.Pad(1, 0, 1, 0);
  v = v.Pad(1, 0, 1, 0);
}

Tensor Attention::QueryPositions() const { return q.emit().Iota(q.Dim(1)).Unsqueeze({1}); }
Tensor Attention::KeyPositions() const { return q.emit().Iota(k.Dim(1)); }

Tensor Attention::ScaledQk() const {
  const Tensor keys = ForEachQueryHead(k, q.Dim(2)).MoveAxis(2, 3);
  return ScaledScores(MatMul(SwapHeads(Widened(q)), keys), scale, q.Dim(3));
}

Tensor Attention::Capped() const {
  return softcap > 0 ? softcap * Apply(kTanh, ScaledQk() / softcap) : ScaledQk();
}

Tensor Attention::Scores() const {
  const Tensor scores = mask ? Capped() + Widened(*mask) : Capped();
  if (!causal) return scores;
  return Select(KeyPositions() <= QueryPositions() + (k.Dim(1) - q.Dim(1)), scores, -INFINITY);
}

Tensor Attention::Weights() const {
  const Tensor scores = Scores();
  const Tensor weights = q.emit().Add(SoftmaxOp{3}, {scores});
  if (!mask) return weights;
  return Select(Equal(scores.Reduce(ReduceKind::kMax, {3}, true), -INFINITY), 0, weights);
}

Tensor Attention::Mix(Tensor weights) const {
  const Tensor values = ForEachQueryHead(v, q.Dim(2));
  return SwapHeads(MatMul(weights.Cast(values.type()), values)).Cast(q.type());
}

Tensor Attention::Result() const {
  const std::optional<int64_t> head_size = q.KnownDim(3);
  if (softcap > 0 || v.type() != q.type() || (scale == 0 && !head_size)) return Mix(Weights());
  const double factor = scale != 0 ? scale : 1 / std::sqrt(head_size.value_or(1));
  Tensors inputs = {q, k, v};
  if (mask) inputs.push_back(*mask);
  const AttentionOp op = {.scale = static_cast<float>(factor), .causal = causal};
  return q.emit().Add(op, inputs);
}

Tensor Attention::ResultInWindow(int window) const {
  const auto rows = [](Tensor x) { return x.Reshape({x.Elements(0, 2), x.Dim(2), x.Dim(3)}); };
  const Tensor offsets = (q.emit().Iota(q.Dim(0) + 1) * q.Dim(1)).Cast(DType::kInt32);
  const double factor = scale != 0 ? scale : 1 / std::sqrt(q.FixedDim(3));
  const Scoring scoring = {static_cast<float>(factor), window, static_cast<float>(softcap)};
  return q.emit()
      .Add(PackedAttentionOp{scoring, true}, {rows(q), rows(k), rows(v), offsets})
      .Reshape(q.DimList(0, 4));
}

Tensor Rotate(Tensor x, Tensor cosines, Tensor sines, bool interleaved) {
  const Tensor pairs = cosines.Dim(2);
  const bool is_whole = ProvablyEqual(2 * pairs, x.Dim(3));
  // With an axis for the two elements of a pair, a view swaps them, and the rest is one Map.
  const int within = interleaved ? 4 : 3;
  const Sizes heads = x.DimList(0, 3);
  const Tensor paired = (is_whole ? x : x.Slice(3, 0, 2 * pairs))
                            .Reshape(Chain(heads, interleaved ? Sizes{pairs, 2} : Sizes{2, pairs}));
  const Tensor signs = x.emit().Reals({-1, 1}).Cast(x.type()).AlongAxis(within, 5);
  const Tensor y = (paired * cosines.Unsqueeze({2, within}) +
                    paired.Reverse(within) * (sines.Unsqueeze({2, within}) * signs))
                       .Reshape(Chain(heads, {2 * pairs}));
  return is_whole ? y : Concat(3, {y, x.Slice(3, 2 * pairs, kEnd)});
}

}  // namespace tiercel::onnx
