#include "dnn/core/sequences.h"

#include <algorithm>
#include <cmath>

#include "dnn/core/function_ref.h"
#include "dnn/reference/kernels.h"

namespace tiercel::reference {
namespace {

// Element `column` of the key, or else of the value, of one token and key head.
using Cache =
    FunctionRef<double(int64_t sequence, int64_t token, int64_t head, int64_t column, bool value)>;

// The softmax is summed as the keys come, so that it needs room for only one row of the output.
void Attend(const Scoring& scoring, bool causal, const Sequences& sequences, int64_t key_heads,
            Cache cache, const Call& call) {
  const Tensor& q = call.inputs[0];
  const Tensor& y = call.outputs[0];
  const int64_t size = q.shape[2];
  const std::span<double> sums(static_cast<double*>(call.workspace), size);
  int64_t s = 0;
  for (const Dims& query : Indices(With(q.shape, 2, 1))) {
    while (s < sequences.count() && query[0] >= sequences.FirstRow(s + 1)) ++s;
    TokenRange keys = {0, 0};
    if (s < sequences.count()) {
      const int64_t position = sequences.FirstPosition(s) + query[0] - sequences.FirstRow(s);
      keys = VisibleKeys(scoring, causal, position, sequences.Length(s));
    }
    const int64_t head = query[1] / (q.shape[1] / key_heads);
    std::ranges::fill(sums, 0);
    double top = -INFINITY;
    double total = 0;
    for (int64_t token = keys.first; token < keys.end && !Interrupted(size); ++token) {
      double score = 0;
      for (int64_t i = 0; i < size; ++i) {
        score += q.Real(q.Offset(query) + i * q.strides[2]) * cache(s, token, head, i, false);
      }
      score *= scoring.scale;
      if (scoring.soft_cap != 0) score = scoring.soft_cap * std::tanh(score / scoring.soft_cap);
      const double new_top = std::max(top, score);
      const double kept = std::exp(top - new_top);
      const double weight = std::exp(score - new_top);
      top = new_top;
      total = total * kept + weight;
      for (int64_t i = 0; i < size; ++i) {
        sums[i] = sums[i] * kept + weight * cache(s, token, head, i, true);
      }
    }
    for (int64_t i = 0; i < size; ++i) {
      y.Store(y.Offset(With(query, 2, i)), {keys.end == 0 ? 0 : sums[i] / total});
    }
  }
}

// The offsets, the lengths and the table are the last three inputs.
Result<Sequences> PagedSequences(int64_t rows, const Tensor& pages, const Call& call) {
  const std::span<Tensor> last = call.inputs.last(3);
  Sequences sequences(rows, last[0], last[1], last[2], pages);
  TIERCEL_TRY(sequences.Bind(last[0].data, last[1].data, last[2].data));
  return sequences;
}

int64_t OffsetInPages(const Tensor& pages, const Sequences& sequences, int64_t sequence,
                      int64_t token, int64_t head, int64_t column, bool value) {
  const int64_t page_size = pages.shape[3];
  const int64_t size = pages.shape[4];
  const int64_t slot = token % page_size;
  const int64_t element = value ? slot * size + column : column * page_size + slot;
  return pages.Offset({sequences.Page(sequence, token / page_size), head, value ? 1 : 0,
                       element / size, element % size});
}

}  // namespace

size_t WorkspaceBytes(const PackedAttentionOp& /*op*/, const Call& call) {
  return call.inputs[0].shape[2] * sizeof(double);
}

size_t WorkspaceBytes(const PagedAttentionOp& /*op*/, const Call& call) {
  return call.inputs[0].shape[2] * sizeof(double);
}

Status Compute(const PackedAttentionOp& op, const Call& call) {
  Sequences sequences(call.inputs[0].shape[0], call.inputs[3]);
  TIERCEL_TRY(sequences.Bind(call.inputs[3].data));
  const auto cache = [&](int64_t s, int64_t token, int64_t head, int64_t column, bool value) {
    const Tensor& rows = call.inputs[value ? 2 : 1];
    return rows.Real(rows.Offset({sequences.FirstRow(s) + token, head, column}));
  };
  Attend(op.scoring, op.causal, sequences, call.inputs[1].shape[1], cache, call);
  return {};
}

Status Compute(const PagedAttentionOp& op, const Call& call) {
  const Tensor& pages = call.inputs[1];
  TIERCEL_ASSIGN(const Sequences sequences, PagedSequences(call.inputs[0].shape[0], pages, call));
  const auto cache = [&](int64_t s, int64_t token, int64_t head, int64_t column, bool value) {
    return pages.Real(OffsetInPages(pages, sequences, s, token, head, column, value));
  };
  Attend(op.scoring, true, sequences, pages.shape[1], cache, call);
  return {};
}

Status Compute(const AppendPagesOp& /*op*/, const Call& call) {
  const Tensor& pages = call.outputs[0];
  const Dims& shape = call.inputs[1].shape;
  TIERCEL_ASSIGN(const Sequences sequences, PagedSequences(shape[0], pages, call));
  for (int64_t s = 0; s < sequences.count(); ++s) {
    for (const Dims& at : Indices(With(shape, 0, sequences.Rows(s)))) {
      for (const bool value : {false, true}) {
        const Tensor& rows = call.inputs[value ? 2 : 1];
        const int64_t token = sequences.FirstPosition(s) + at[0];
        pages.Store(OffsetInPages(pages, sequences, s, token, at[1], at[2], value),
                    rows.Load(rows.Offset(With(at, 0, sequences.FirstRow(s) + at[0]))));
      }
    }
  }
  return {};
}

}  // namespace tiercel::reference
