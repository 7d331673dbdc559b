#pragma once

#include "dnn/core/shape_rules/context.h"

// Shape rules of the operators of ops/detection.h.

namespace tiercel::shape_rules {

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
Status Infer(C& c, const NmsOp& /*op*/) {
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

}  // namespace tiercel::shape_rules
