#pragma once

#include "serialization/lowering/tensor.h"

namespace tiercel::lowering {

// The inputs, output and metadata of a decoder with a paged cache, as docs/huggingface.md has them.
class PagedPorts {
 public:
  // Adds the inputs that all layers share to an empty graph.
  explicit PagedPorts(Emitter& emit);

  Tensor ids() const { return ids_; }
  Tensor positions() const { return positions_; }
  Tensor logit_rows() const { return logit_rows_; }

  // Adds the next layer's pages, stores `k` and `v` there, and attends to them. All three are
  // [tokens, heads, head size].
  Tensor Attend(Tensor q, Tensor k, Tensor v, const Scoring& scoring);
  void Finish(Tensor logits, int64_t context_length) const;

 private:
  Tensor ids_;
  Tensor positions_;
  Tensor offsets_;
  Tensor lengths_;
  Tensor page_table_;
  Tensor logit_rows_;
  int layers_ = 0;
};

}  // namespace tiercel::lowering
