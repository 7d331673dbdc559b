#pragma once

#include "dnn/core/shape_rules/context.h"

// Shape rules of the operators of ops/reduction.h.

namespace tiercel::shape_rules {

template <class C>
Status Infer(C& c, const ReduceOp& op) {
  const Shape<C>& x = c.shape(0);
  TIERCEL_ASSIGN(const Axes axes, ReadAxes(c, 1, x.size()));
  Shape<C> shape;
  if (!axes.known) shape = FreshShape(c, op.keep_dims ? x.size() : x.size() - axes.count);
  for (int i = 0; axes.known && i < x.size(); ++i) {
    if (!axes.Has(i) || op.keep_dims) shape.push_back(axes.Has(i) ? typename C::Dim(1) : x[i]);
  }
  c.AddOutput(c.type(0), shape);
  return {};
}

template <class C>
Status Infer(C& c, const SoftmaxOp& op) {
  TIERCEL_TRY(RequireFloat(c));
  TIERCEL_TRY(RequireAxis(c, op.axis));
  c.AddOutput(c.type(0), c.shape(0));
  return {};
}

template <class C>
Status Infer(C& c, const NormOp& op) {
  TIERCEL_TRY(RequireFloat(c));
  TIERCEL_TRY(RequireAxis(c, op.axis));
  const Shape<C>& x = c.shape(0);
  for (int input = 1; input < c.input_count(); ++input) {
    TIERCEL_TRY(RequireSameType(c, input));
    bool fits = c.shape(input).size() == x.size() - op.axis;
    for (int i = op.axis; fits && i < x.size(); ++i) {
      fits = c.RequireEqual(x[i], c.shape(input)[i - op.axis]);
    }
    if (!fits) return Mismatch(c, "a scale and bias of the normalised dimensions", 0, input);
  }
  c.AddOutput(c.type(0), x);
  return {};
}

template <class C>
Status Infer(C& c, const GroupNormOp& op) {
  TIERCEL_TRY(RequireFloat(c));
  const Shape<C>& x = c.shape(0);
  if (x.size() < 2 || op.groups < 1 || c.Known(x.back()).value_or(0) % op.groups != 0) {
    return Error(kInvalid, "expected images whose channels make %" PRId64 " groups, found shape %s",
                 op.groups, c.Text(x).c_str());
  }
  c.AddOutput(c.type(0), x);
  return {};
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

}  // namespace tiercel::shape_rules
