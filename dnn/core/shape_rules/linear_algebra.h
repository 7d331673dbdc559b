#pragma once

#include "dnn/core/shape_rules/context.h"

// Shape rules of the operators of ops/linear_algebra.h.

namespace tiercel::shape_rules {

template <class C>
Status AddOutputOfAccumulators(C& c, ScalarProgram epilogue, const Shape<C>& shape) {
  InlineVector<DType, kMaxProgramInputs> types = {AccumulatorType(c.type(0))};
  if (epilogue.empty() && c.input_count() == kFirstEpilogueOperand) {
    c.AddOutput(IsFloat(c.type(0)) ? c.type(0) : types[0], shape);
    return {};
  }
  for (int i = kFirstEpilogueOperand; i < c.input_count(); ++i) {
    types.push_back(c.type(i));
    TIERCEL_TRY(RequireBroadcastsTo(c, i, shape));
  }
  TIERCEL_TRY(VerifyProgram(epilogue, types));
  c.AddOutput(epilogue.back().type, shape);
  return {};
}

template <class C>
Status AddEpilogueOutput(C& c, ScalarProgram epilogue, const Shape<C>& shape) {
  if (!IsByte(c.type(0)) || !IsByte(c.type(1))) TIERCEL_TRY(RequireSameType(c, 1));
  if (c.type(0) == DType::kBool) return Error(kInvalid, "expected numbers, found bool");
  return AddOutputOfAccumulators(c, epilogue, shape);
}

template <class C>
Status Infer(C& c, const MatMulOp& op) {
  Shape<C> a = c.shape(0);
  Shape<C> b = c.shape(1);
  if (a.size() < 2 || b.size() < 2 || !c.RequireEqual(a.back(), b[b.size() - 2])) {
    return Mismatch(c, "matrices [..., M, K] and [..., K, N]", 0, 1);
  }
  const auto rows = a[a.size() - 2];
  const auto columns = b.back();
  a.resize(a.size() - 2);
  b.resize(b.size() - 2);
  auto shape = BroadcastShapes(c, a, b);
  if (!shape) return Mismatch(c, "leading dimensions that broadcast together", 0, 1);
  shape->push_back(rows);
  shape->push_back(columns);
  return AddEpilogueOutput(c, op.epilogue, *shape);
}

// Input `input` has `rank` dimensions, and its last holds a block.
template <class C>
Status RequireBlocks(C& c, const BlockMatMulOp& op, int input, int rank) {
  if ((op.bits != 2 && op.bits != 4 && op.bits != 8) || op.block <= 0 || op.block % 16 != 0) {
    return Error(kInvalid,
                 "expected codes of 2, 4 or 8 bits in blocks of a multiple of 16, found %d bits in "
                 "blocks of %d",
                 op.bits, op.block);
  }
  if (c.type(input) != DType::kUint8) {
    return Error(kInvalid, "expected uint8 blocks, found %s", NameOf(c.type(input)));
  }
  const Shape<C>& w = c.shape(input);
  if (w.size() == rank && c.RequireEqual(w.back(), typename C::Dim{op.BlockBytes()})) return {};
  return Mismatch(c, "blocks [N, ceil(K / block), bytes]", input);
}

// Input 0 has rows of floats, and input 1 the blocks to multiply them by.
template <class C>
Status RequireRowsAndBlocks(C& c, const BlockMatMulOp& op, int rank) {
  TIERCEL_TRY(RequireBlocks(c, op, 1, rank));
  if (!IsFloat(c.type(0)) || IsNarrow(c.type(0))) {
    return Error(kInvalid, "expected floats and uint8 blocks, found %s and %s", NameOf(c.type(0)),
                 NameOf(c.type(1)));
  }
  using Dim = typename C::Dim;
  const Shape<C>& a = c.shape(0);
  if (a.size() < 2 || !c.RequireEqual(c.shape(1)[rank - 2],
                                      c.FloorDiv(a.back() + Dim{op.block - 1}, Dim{op.block}))) {
    return Mismatch(c, "matrices [..., M, K] and blocks [N, ceil(K / block), bytes]", 0, 1);
  }
  return {};
}

template <class C>
Status Infer(C& c, const BlockMatMulOp& op) {
  TIERCEL_TRY(RequireRowsAndBlocks(c, op, 3));
  Shape<C> shape = c.shape(0);
  shape.back() = c.shape(1)[0];
  return AddOutputOfAccumulators(c, op.epilogue, shape);
}

template <class C>
Status Infer(C& c, const BlockGatherOp& op) {
  TIERCEL_TRY(RequireBlocks(c, op.Blocks(), 0, 3));
  TIERCEL_TRY(RequireIndices(c, 1));
  Shape<C> shape = c.shape(1);
  TIERCEL_TRY(RequireRank(shape.size() + 1));
  shape.push_back(c.shape(0)[1] * typename C::Dim{op.block});
  c.AddOutput(DType::kFloat32, shape);
  return {};
}

template <class C>
Status Infer(C& c, const ExpertMatMulOp& op) {
  const Shape<C>& a = c.shape(0);
  const Shape<C>& w = c.shape(1);
  const Shape<C>& choices = c.shape(2);
  TIERCEL_TRY(RequireIndices(c, 2));
  if (!AccumulatesInFloat32(c.type(0)) || a.size() != 3 || choices.size() != 2 ||
      !c.RequireEqual(a[0], choices[0]) ||
      (!IsKnown(c, a[1], 1) && c.Known(a[1]) && !c.RequireEqual(a[1], choices[1]))) {
    return Mismatch(c, "floats [T, C or 1, K] and choices [T, C]", 0, 2);
  }
  if (op.has_blocks()) {
    TIERCEL_TRY(RequireRowsAndBlocks(c, op.Blocks(), 4));
  } else {
    TIERCEL_TRY(RequireSameType(c, 1));
    if (w.size() != 3 || !c.RequireEqual(a[2], w[1])) {
      return Mismatch(c, "rows [T, C or 1, K] and matrices [E, K, N]", 0, 1);
    }
  }
  c.AddOutput(c.type(0), {choices[0], choices[1], w[op.has_blocks() ? 1 : 2]});
  return {};
}

template <class C>
Status Infer(C& c, const AttentionOp& /*op*/) {
  TIERCEL_TRY(RequireFloat(c));
  for (int i = 0; i < c.input_count(); ++i) {
    TIERCEL_TRY(RequireSameType(c, i));
    if (c.shape(i).size() != 4) return Mismatch(c, "rank 4", i);
  }
  const Shape<C>& q = c.shape(0);
  const Shape<C>& k = c.shape(1);
  const Shape<C>& v = c.shape(2);
  const int64_t heads = c.Known(q[2]).value_or(0);
  const int64_t key_heads = c.Known(k[2]).value_or(1);
  if (!c.RequireEqual(q[0], k[0]) || !c.RequireEqual(q[3], k[3]) ||
      (key_heads == 0 ? heads != 0 : heads % key_heads != 0)) {
    return Mismatch(c, "queries [B, Sq, H, D] and keys [B, Sk, a divisor of H, D]", 0, 1);
  }
  if (!c.RequireEqual(k[0], v[0]) || !c.RequireEqual(k[1], v[1]) || !c.RequireEqual(k[2], v[2])) {
    return Mismatch(c, "keys and values that differ in the last dimension at most", 1, 2);
  }
  if (c.input_count() == 4) TIERCEL_TRY(RequireBroadcastsTo(c, 3, {q[0], q[2], q[1], k[1]}));
  c.AddOutput(c.type(0), {q[0], q[1], q[2], v[3]});
  return {};
}

template <class C>
Status Infer(C& c, const DftOp& /*op*/) {
  TIERCEL_TRY(RequireFloat(c));
  const Shape<C>& x = c.shape(0);
  if (x.size() < 2 || !c.RequireEqual(x.back(), typename C::Dim(2))) {
    return Mismatch(c, "complex numbers [..., N, 2]", 0);
  }
  c.AddOutput(c.type(0), x);
  return {};
}

template <class C>
Status Infer(C& c, const DetOp& /*op*/) {
  TIERCEL_TRY(RequireFloat(c));
  Shape<C> shape = c.shape(0);
  if (shape.size() < 2 || !c.RequireEqual(shape.back(), shape[shape.size() - 2])) {
    return Mismatch(c, "square matrices", 0);
  }
  shape.resize(shape.size() - 2);
  c.AddOutput(c.type(0), shape);
  return {};
}

}  // namespace tiercel::shape_rules
