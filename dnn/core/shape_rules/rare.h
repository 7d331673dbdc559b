#pragma once

#include "dnn/core/shape_rules/context.h"
#include "dnn/core/shape_rules/movement.h"

// Shape rules of the operators of rare_ops.h.

namespace tiercel::shape_rules {

template <class C>
bool HasShape(C& c, int input, const Shape<C>& expected) {
  const Shape<C>& shape = c.shape(input);
  bool fits = shape.size() == expected.size();
  for (int i = 0; fits && i < shape.size(); ++i) fits = c.RequireEqual(shape[i], expected[i]);
  return fits;
}

template <class C>
Status Infer(C& c, const ScanOp& /*op*/) {
  if (!IsFloat(c.type(0)) && !IsInteger(c.type(0))) {
    return Error(kInvalid, "expected numbers, found %s", NameOf(c.type(0)));
  }
  TIERCEL_ASSIGN(const Axes axes, ReadAxes(c, 1, c.shape(0).size()));
  if (axes.count != 1) return Mismatch(c, "one axis", 1);
  c.AddOutput(c.type(0), c.shape(0));
  return {};
}

template <class C>
Status Infer(C& c, const TopKOp& op) {
  TIERCEL_TRY(RequireAxis(c, op.axis));
  TIERCEL_ASSIGN(const auto k, ReadCount(c, 1));
  Shape<C> shape = c.shape(0);
  if (c.IsNegative(k).value_or(false) || c.IsNegative(shape[op.axis] - k).value_or(false)) {
    return Error(kInvalid, "cannot take %s elements along axis %d of shape %s",
                 c.Text(Shape<C>{k}).c_str(), op.axis, c.Text(shape).c_str());
  }
  shape[op.axis] = k;
  c.AddOutput(c.type(0), shape);
  c.AddOutput(DType::kInt64, shape);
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
Status Infer(C& c, const BitCastOp& op) {
  const auto plain = [](DType t) { return IsFloat(t) || IsInteger(t) || t == DType::kBool; };
  if (c.type(0) != op.from || !plain(op.from) || !plain(op.to) ||
      SizeOf(op.from) != SizeOf(op.to)) {
    return Error(kInvalid, "cannot read the bits of %s as %s", NameOf(c.type(0)), NameOf(op.to));
  }
  c.AddOutput(op.to, c.shape(0));
  return {};
}

template <class C>
Status Infer(C& c, const RoiPoolOp& op) {
  using Dim = typename C::Dim;
  TIERCEL_TRY(RequireFloat(c));
  if (c.shape(0).size() != 4) return Mismatch(c, "images [N, H, W, C]", 0);
  if (!IsFloat(c.type(1)) || c.type(2) != DType::kInt64 || c.shape(2).size() != 1 ||
      !HasShape(c, 1, {c.shape(2)[0], Dim(4)})) {
    return Mismatch(c, "float boxes [R, 4] and their int64 images [R]", 1, 2);
  }
  if (op.height < 1 || op.width < 1 || op.samples < 0) {
    return Error(kInvalid, "expected cells and samples to count, found %d by %d with %d", op.height,
                 op.width, op.samples);
  }
  c.AddOutput(c.type(0), {c.shape(2)[0], Dim(op.height), Dim(op.width), c.shape(0)[3]});
  return {};
}

template <class C>
Status Infer(C& c, const SuppressOp& /*op*/) {
  using Dim = typename C::Dim;
  TIERCEL_TRY(RequireFloat(c));
  for (const int input : {1, 2, 3}) TIERCEL_TRY(RequireSameType(c, input));
  const Shape<C>& scores = c.shape(1);
  if (scores.size() != 3 || !HasShape(c, 0, {scores[0], scores[2], Dim(4)})) {
    return Mismatch(c, "boxes [B, N, 4] and scores [B, C, N]", 0, 1);
  }
  if (!HasShape(c, 2, {}) || !HasShape(c, 3, {})) return Mismatch(c, "scalar thresholds", 2, 3);
  TIERCEL_ASSIGN(const Dim limit, ReadCount(c, 4));
  const Dim each = c.Min(scores[2], c.Max(limit, Dim(0)));
  c.AddOutput(DType::kInt64, {scores[0] * scores[1] * each, Dim(3)});
  c.AddOutput(DType::kInt64, {Dim(1)});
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

template <class C>
Status Infer(C& c, const RandomOp& op) {
  if (!IsFloat(op.type)) return Error(kInvalid, "expected a float type, found %s", NameOf(op.type));
  TIERCEL_ASSIGN(const Shape<C> shape, ReadShape(c, 0));
  c.AddOutput(op.type, shape);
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
