#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "dnn/core/backend.h"
#include "dnn/reference/arithmetic.h"
#include "dnn/reference/epilogue.h"
#include "dnn/reference/kernels.h"

namespace tiercel::reference {
namespace {

// Fills `weights` with the softmax of one query's scores. `query` is [batch, position, head, 0].
void AttentionWeights(const AttentionOp& op, const Call& call, const Dims& query, int64_t key_head,
                      std::span<double> weights) {
  const Tensor& q = call.inputs[0];
  const Tensor& k = call.inputs[1];
  const int64_t keys = k.shape[1];
  double top = -INFINITY;
  for (int64_t key = 0; key < keys; ++key) {
    Scalar score;
    AddProducts({q, q.Offset(query), q.strides[3]},
                {k, k.Offset({query[0], key, key_head}), k.strides[3]}, q.shape[3], score);
    score.real *= op.scale;
    if (call.inputs.size() > 3) {
      const Tensor& mask = call.inputs[3];
      score.real += mask.Load(mask.BroadcastOffset({query[0], query[2], query[1], key})).real;
    }
    // Rounded, so that a huge mask swallows the score as it does in the model's own arithmetic.
    const bool hidden = op.causal && key > query[1] + keys - q.shape[1];
    weights[key] = hidden ? -INFINITY : Narrow(score, q.type).real;
    top = Apply(Opcode::kMax, DType::kFloat64, {top}, {weights[key]}).real;
  }
  const bool zero = top == -INFINITY;
  double total = 0;
  for (double& weight : weights) total += weight = std::exp(weight - top);
  for (double& weight : weights) weight = zero ? 0 : weight / total;
}

// By elimination with partial pivoting, which overwrites the matrix.
double Determinant(double* matrix, int64_t n) {
  double product = 1;
  for (int64_t k = 0; k < n && product != 0 && !Interrupted((n - k) * (n - k)); ++k) {
    double* const row = matrix + k * n;
    double* pivot = row;
    for (double* other = row + n; other < matrix + n * n; other += n) {
      if (std::abs(other[k]) > std::abs(pivot[k])) pivot = other;
    }
    if (pivot != row) std::swap_ranges(row, row + n, pivot);
    product *= pivot != row ? -row[k] : row[k];
    for (double* other = row + n; row[k] != 0 && other < matrix + n * n; other += n) {
      const double factor = other[k] / row[k];
      for (int64_t j = k + 1; j < n; ++j) other[j] -= factor * row[j];
    }
  }
  return product;
}

// Weight `k` of the column whose blocks begin at `column`.
double BlockWeight(const BlockMatMulOp& op, const Tensor& w, int64_t column, int64_t k) {
  const uint8_t* block =
      static_cast<const uint8_t*>(w.data) + column + k / op.block * w.strides[w.rank() - 2];
  const auto byte = [&](int64_t i) { return block[i * w.strides.back()]; };
  const auto scale = std::bit_cast<float>(std::array{byte(0), byte(1), byte(2), byte(3)});
  const int64_t bit = k % op.block * op.bits;
  const int code = (byte(BlockMatMulOp::kCodesOffset + bit / 8) >> bit % 8) & ((1 << op.bits) - 1);
  return static_cast<double>(code - byte(BlockMatMulOp::kZeroPointOffset)) * scale;
}

// Of the row of `a` that begins at `row`, and that column.
Scalar BlockProduct(const BlockMatMulOp& op, const Tensor& a, int64_t row, const Tensor& w,
                    int64_t column) {
  Scalar sum;
  for (int64_t k = 0; k < a.shape.back() && (k % op.block != 0 || !Interrupted(op.block)); ++k) {
    sum.real += a.Real(row + k * a.strides.back()) * BlockWeight(op, w, column, k);
  }
  return sum;
}

}  // namespace

Status Compute(const MatMulOp& op, const Call& call) {
  const Tensor& a = call.inputs[0];
  const Tensor& b = call.inputs[1];
  const Dims& shape = call.outputs[0].shape;
  const int last = shape.size() - 1;
  Epilogue epilogue(op.epilogue, call);
  for (const Dims& index : Indices(shape)) {
    Scalar sum;
    AddProducts({a, a.BroadcastOffset(With(index, last, 0)), a.strides.back()},
                {b, b.BroadcastOffset(With(index, last - 1, 0)), b.strides[b.rank() - 2]},
                a.shape.back(), sum);
    epilogue.Store(index, sum);
  }
  return {};
}

Status Compute(const BlockMatMulOp& op, const Call& call) {
  const Tensor& a = call.inputs[0];
  const Tensor& w = call.inputs[1];
  const int last = a.shape.size() - 1;
  Epilogue epilogue(op.epilogue, call);
  for (const Dims& index : Indices(call.outputs[0].shape)) {
    epilogue.Store(index,
                   BlockProduct(op, a, a.Offset(With(index, last, 0)), w, w.Offset({index[last]})));
  }
  return {};
}

Status Compute(const BlockGatherOp& op, const Call& call) {
  const Tensor& w = call.inputs[0];
  const Tensor& indices = call.inputs[1];
  const Tensor& y = call.outputs[0];
  for (const Dims& index : Indices(y.shape)) {
    const int64_t given = indices.Load(indices.Offset(Part(index, 0, indices.rank()))).integer;
    if (given < -w.shape[0] || given >= w.shape[0]) return IndexOutOfRange(given, w.shape[0]);
    const int64_t column = w.Offset({given < 0 ? given + w.shape[0] : given});
    y.Store(y.Offset(index), {BlockWeight(op.Blocks(), w, column, index.back())});
  }
  return {};
}

Status Compute(const ExpertMatMulOp& op, const Call& call) {
  const Tensor& a = call.inputs[0];
  const Tensor& w = call.inputs[1];
  const Tensor& choices = call.inputs[2];
  const Tensor& y = call.outputs[0];
  for (const Dims& index : Indices(y.shape)) {
    const int64_t expert = choices.Load(choices.Offset({index[0], index[1]})).integer;
    if (expert < 0 || expert >= w.shape[0]) return IndexOutOfRange(expert, w.shape[0]);
    const int64_t row = a.BroadcastOffset(With(index, 2, 0));
    Scalar sum;
    if (op.has_blocks()) {
      sum = BlockProduct(op.Blocks(), a, row, w, w.Offset({expert, index[2]}));
    } else {
      AddProducts({a, row, a.strides[2]}, {w, w.Offset({expert, 0, index[2]}), w.strides[1]},
                  a.shape[2], sum);
    }
    y.Store(y.Offset(index), sum);
  }
  return {};
}

size_t WorkspaceBytes(const AttentionOp& /*op*/, const Call& call) {
  return call.inputs[1].shape[1] * sizeof(double);
}

Status Compute(const AttentionOp& op, const Call& call) {
  const Tensor& v = call.inputs[2];
  const Tensor& y = call.outputs[0];
  const std::span<double> weights(static_cast<double*>(call.workspace), v.shape[1]);
  for (const Dims& query : Indices(With(y.shape, 3, 1))) {
    const int64_t key_head = query[2] / (y.shape[2] / v.shape[2]);
    AttentionWeights(op, call, query, key_head, weights);
    for (int64_t column = 0; column < y.shape[3] && !Interrupted(v.shape[1]); ++column) {
      const Line values = {v, v.Offset({query[0], 0, key_head, column}), v.strides[1]};
      double sum = 0;
      for (int64_t key = 0; key < v.shape[1]; ++key) sum += weights[key] * values[key].real;
      y.Store(y.Offset(With(query, 3, column)), {sum});
    }
  }
  return {};
}

size_t WorkspaceBytes(const DetOp& /*op*/, const Call& call) {
  const int64_t n = call.inputs[0].shape.back();
  return n * n * sizeof(double);
}

Status Compute(const DetOp& /*op*/, const Call& call) {
  const Tensor& x = call.inputs[0];
  const int64_t n = x.shape.back();
  auto* const matrix = static_cast<double*>(call.workspace);
  int64_t next = 0;
  for (const Dims& index : Indices(call.outputs[0].shape)) {
    const int64_t first = x.Offset(index);
    for (int64_t i = 0; i < n * n; ++i) {
      matrix[i] = x.Real(first + i / n * x.strides[x.rank() - 2] + i % n * x.strides.back());
    }
    call.outputs[0].Store(next++, {Determinant(matrix, n)});
  }
  return {};
}

}  // namespace tiercel::reference
