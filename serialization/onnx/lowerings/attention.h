#pragma once

#include <optional>

#include "serialization/onnx/node.h"

// What the forms of attention share. Heads are laid out as the core has them: [B, S, H, D].

namespace tiercel::onnx {

// From [B, S, H * D], and back.
Tensor SplitHeads(Tensor x, const TensorOrNumber& heads);
Tensor MergeHeads(Tensor x);
// Between [B, H, S, D] and the core's layout, either way.
Tensor SwapHeads(Tensor x);

struct Attention {
  // Puts earlier keys and values, [B, H, S, D], first. Gives their number.
  Tensor Recall(Tensor keys, Tensor values);
  // Adds to the scores. Like the next, it takes what broadcasts to [B, H, Sq, Sk].
  void AddMask(Tensor addend);
  // Hides the keys that are not `visible`.
  void Restrict(Tensor visible);
  // Lets query i see the keys up to i + `earlier_keys`, which may differ along the batch.
  void MakeCausal(Tensor earlier_keys);
  // Adds each head's `logits`, [H], to its softmax, as a last key whose value is zero. It comes
  // after every mask, and not with `causal`.
  void AddSinks(Tensor logits);
  // To broadcast against the scores.
  Tensor QueryPositions() const;
  Tensor KeyPositions() const;

  // The stages of the scores, [B, H, Sq, Sk], in float32 if the type is narrower.
  Tensor ScaledQk() const;
  Tensor Capped() const;
  Tensor Scores() const;
  Tensor Weights() const;  // Zeros for a query that sees no key.
  // The values under such weights.
  Tensor Mix(Tensor weights) const;
  // The same as Mix(Weights()), but as one operator where it can be.
  Tensor Result() const;
  // With no mask: each query sees its own key and the `window` - 1 before it, or all of them for a
  // window of 0. It is a PackedAttention.
  Tensor ResultInWindow(int window) const;

  Tensor q;
  Tensor k;
  Tensor v;
  double scale = 0;    // 0 is 1 / sqrt(D).
  double softcap = 0;  // If not 0, scores become softcap * tanh(score / softcap).
  std::optional<Tensor> mask = std::nullopt;
  bool causal = false;  // As AttentionOp's.
};

// The rotary embedding of x [B, S, H, D]. The cosines and sines are [B or 1, S, pairs], and
// elements after those pairs stay as they are.
Tensor Rotate(Tensor x, Tensor cosines, Tensor sines, bool interleaved);

}  // namespace tiercel::onnx
