#pragma once

#include "dnn/core/shape_rules/context.h"

// Shape rules of the operators of ops/indexing.h.

namespace tiercel::shape_rules {

template <class C>
Result<Shape<C>> Gathered(C& c, const GatherOp& op) {
  TIERCEL_TRY(RequireAxis(c, op.axis));
  TIERCEL_TRY(RequireIndices(c, 1));
  const Shape<C>& x = c.shape(0);
  const Shape<C>& indices = c.shape(1);
  Shape<C> shape;
  int rest = x.size();  // The first of x's dimensions that is copied whole.
  if (op.mode == GatherMode::kElements) {
    bool fits = indices.size() == x.size();
    for (int i = 0; fits && i < x.size(); ++i) {
      fits = i == op.axis || !c.IsNegative(x[i] - indices[i]).value_or(false);
    }
    if (!fits) return Mismatch(c, "indices of the data's rank, no larger off the axis", 0, 1);
    shape = indices;
  } else if (op.mode == GatherMode::kSlices) {
    TIERCEL_TRY(RequireRank(op.axis + indices.size()));
    for (int i = 0; i < op.axis; ++i) shape.push_back(x[i]);
    for (const auto& size : indices) shape.push_back(size);
    rest = op.axis + 1;
  } else {
    const int64_t depth = indices.size() > op.axis ? c.Known(indices.back()).value_or(0) : 0;
    bool fits = depth >= 1 && depth <= x.size() - op.axis;
    for (int i = 0; fits && i < op.axis; ++i) fits = c.RequireEqual(x[i], indices[i]);
    if (!fits) return Mismatch(c, "index tuples of a fixed length that fits the data", 0, 1);
    shape = indices;
    shape.pop_back();
    rest = op.axis + static_cast<int>(depth);
  }
  TIERCEL_TRY(RequireRank(shape.size() + x.size() - rest));
  for (int i = rest; i < x.size(); ++i) shape.push_back(x[i]);
  return shape;
}

template <class C>
Status Infer(C& c, const GatherOp& op) {
  TIERCEL_ASSIGN(const Shape<C> shape, Gathered(c, op));
  c.AddOutput(c.type(0), shape);
  return {};
}

template <class C>
Status Infer(C& c, const ResampleOp& op) {
  TIERCEL_TRY(RequireAxis(c, op.axis));
  const DType type = IsByte(c.type(0)) ? DType::kFloat32 : c.type(0);
  const Shape<C>& weights = c.shape(2);
  if (!IsFloat(type) || IsNarrow(type) || c.type(1) != DType::kInt64 ||
      c.type(2) != (type == DType::kFloat64 ? type : DType::kFloat32) || weights.size() != 2 ||
      IsKnown(c, weights[1], 0) || !HasShape(c, 1, {weights[0]})) {
    return Mismatch(c, "floats or bytes, int64 starts [N] and float weights [N, taps]", 1, 2);
  }
  Shape<C> shape = c.shape(0);
  const bool is_empty = IsKnown(c, shape[op.axis], 0);
  shape[op.axis] = weights[0];
  if (is_empty && c.Known(Product(c, shape)).value_or(0) != 0) {
    return Mismatch(c, "elements to resample", 0);
  }
  c.AddOutput(type, shape);
  return {};
}

template <class C>
Status Infer(C& c, const ScatterOp& op) {
  TIERCEL_TRY(RequireSameType(c, 2));
  const GatherOp gather = {op.tuples ? GatherMode::kTuples : GatherMode::kElements, op.axis};
  TIERCEL_ASSIGN(const Shape<C> updated, Gathered(c, gather));
  if (!HasShape(c, 2, updated)) return Mismatch(c, "an update for each indexed element", 1, 2);
  c.AddOutput(c.type(0), c.shape(0));
  return {};
}

template <class C>
Status Infer(C& c, const LookupOp& /*op*/) {
  TIERCEL_TRY(RequireSameType(c, 1));
  if (c.shape(1).size() != 1) return Mismatch(c, "a list of keys", 1);
  c.AddOutput(DType::kInt64, c.shape(0));
  return {};
}

template <class C>
Status Infer(C& c, const NonZeroOp& /*op*/) {
  using Dim = typename C::Dim;
  c.AddOutput(DType::kInt64, {Dim(c.shape(0).size()), Product(c, c.shape(0))});
  c.AddOutput(DType::kInt64, {Dim(1)});
  return {};
}

template <class C>
Status Infer(C& c, const TreesOp& /*op*/) {
  TIERCEL_TRY(RequireFloat(c));
  if (c.shape(0).size() != 2) return Mismatch(c, "rows of features", 0);
  if (c.type(1) != DType::kInt32 || c.type(2) != DType::kInt32 || !IsFloat(c.type(3)) ||
      !IsFloat(c.type(4)) || c.shape(1).size() != 1 || c.shape(3).size() != 1 ||
      c.shape(4).size() != 2 || !HasShape(c, 2, {c.shape(3)[0], typename C::Dim(4)})) {
    return Mismatch(c, "int32 roots [T] and nodes [M, 4], and float thresholds and leaves", 1, 2);
  }
  c.AddOutput(c.type(4), {c.shape(0)[0], c.shape(4)[1]});
  return {};
}

}  // namespace tiercel::shape_rules
