#pragma once

#include "dnn/core/shape_rules/context.h"

// Shape rules of the operators of ops/movement.h.

namespace tiercel::shape_rules {

template <class C>
Result<Shape<C>> Squeezed(C& c) {
  const Shape<C>& x = c.shape(0);
  TIERCEL_ASSIGN(const Axes axes, ReadAxes(c, 1, x.size()));
  if (!axes.known) return FreshShape(c, x.size() - axes.count);
  Shape<C> shape;
  for (int i = 0; i < x.size(); ++i) {
    if (!axes.Has(i)) {
      shape.push_back(x[i]);
    } else if (!c.RequireEqual(x[i], typename C::Dim(1))) {
      return Mismatch(c, "size 1 on the axes to remove", 0);
    }
  }
  return shape;
}

template <class C>
Result<Shape<C>> Unsqueezed(C& c) {
  const Shape<C>& x = c.shape(0);
  TIERCEL_ASSIGN(const int added, HostLength(c, 1));
  const int rank = x.size() + added;
  TIERCEL_TRY(RequireRank(rank));
  TIERCEL_ASSIGN(const Axes axes, ReadAxes(c, 1, rank));
  if (!axes.known) return FreshShape(c, rank);
  Shape<C> shape;
  for (int i = 0, next = 0; i < rank; ++i) {
    shape.push_back(axes.Has(i) ? typename C::Dim(1) : x[next++]);
  }
  return shape;
}

// A symbolic entry that is provably not negative is taken as the size itself, even where 0 would
// copy: the two differ only on empty tensors, whose dimensions the runtime works out afresh.
template <class C>
Result<Shape<C>> Retargeted(C& c, bool copy_zeros) {
  using Dim = typename C::Dim;
  const Shape<C>& x = c.shape(0);
  TIERCEL_ASSIGN(const Shape<C> target, ReadShape(c, 1));
  Shape<C> shape = target;
  int inferred = -1;
  bool valid = true;
  for (int i = 0; i < shape.size(); ++i) {
    const std::optional<bool> negative = c.IsNegative(shape[i]);
    if (IsKnown(c, shape[i], -1) && inferred < 0) {
      inferred = i;
      shape[i] = Dim(1);
    } else if (IsKnown(c, shape[i], 0) && copy_zeros) {
      valid = valid && i < x.size();
      if (valid) shape[i] = x[i];
    } else if (!negative.has_value()) {
      shape[i] = c.Fresh();
    } else {
      valid = valid && !*negative;
    }
  }
  const Dim elements = Product(c, x);
  const Dim others = Product(c, shape);
  if (inferred >= 0) {
    shape[inferred] = c.FloorDiv(elements, others);
    valid = valid && !IsKnown(c, others, 0);
  }
  if (valid && c.RequireEqual(elements, Product(c, shape))) return shape;
  return Error(kInvalid, "cannot reshape %s to %s", c.Text(x).c_str(), c.Text(target).c_str());
}

template <class C>
Status Infer(C& c, const ReshapeOp& op) {
  TIERCEL_ASSIGN(const Shape<C> shape,
                 op.mode == ReshapeMode::kSqueeze ? Squeezed(c)
                 : op.mode == ReshapeMode::kUnsqueeze
                     ? Unsqueezed(c)
                     : Retargeted(c, op.mode == ReshapeMode::kTargetCopyZeros));
  c.AddOutput(c.type(0), shape);
  return {};
}

template <class C>
Status Infer(C& c, const TransposeOp& op) {
  const Shape<C>& x = c.shape(0);
  Shape<C> shape;
  uint32_t seen = 0;
  for (const int64_t axis : op.permutation) {
    if (axis < 0 || axis >= x.size() || ((seen >> axis) & 1) != 0) break;
    seen |= uint32_t{1} << axis;
    shape.push_back(x[axis]);
  }
  if (shape.size() != x.size() || op.permutation.size() != x.size()) {
    return Error(kInvalid, "%s is not a permutation of the axes of shape %s",
                 DimsText(op.permutation).c_str(), c.Text(x).c_str());
  }
  c.AddOutput(c.type(0), shape);
  return {};
}

template <class Dim>
struct SliceRange {
  Dim first;
  Dim count;
};

// What entry k of a Slice's operands selects from a dimension of `size`.
template <class C>
SliceRange<typename C::Dim> SelectRange(C& c, int k, const typename C::Dim& size, int64_t step) {
  using Dim = typename C::Dim;
  const Dim low(step > 0 ? 0 : -1);
  const Dim high = size + low;
  const auto clamped = [&](const Dim& bound, const Dim& least) -> std::optional<Dim> {
    // Exporters write "to the end" as a huge number, which no symbolic size can be compared with.
    const int64_t known = c.Known(bound).value_or(0);
    if (known >= kMaxElements) return high;
    if (known <= -kMaxElements) return c.Min(least, high);
    const std::optional<bool> negative = c.IsNegative(bound);
    if (!negative) return std::nullopt;
    return c.Min(c.Max(*negative ? bound + size : bound, least), high);
  };
  const std::optional<Dim> first = clamped(c.Value(1, k), Dim(0));
  const std::optional<Dim> end = clamped(c.Value(2, k), low);
  if (!first || !end) return {c.Fresh(), c.Fresh()};
  const bool huge = step > kMaxElements || step < -kMaxElements;
  const Dim stride(huge ? kMaxElements : (step > 0 ? step : -step));
  const Dim distance = c.Max(step > 0 ? *end - *first : *first - *end, Dim(0));
  return {*first, c.FloorDiv(distance + stride - Dim(1), stride)};
}

template <class C>
Status Infer(C& c, const SliceOp& /*op*/) {
  Shape<C> shape = c.shape(0);
  TIERCEL_ASSIGN(const Axes axes, ReadAxes(c, 3, shape.size()));
  for (const int input : {1, 2, 4}) {
    TIERCEL_ASSIGN(const int length, HostLength(c, input));
    if (length != axes.count) return Mismatch(c, "a start, end and step for each axis", input, 3);
  }
  if (!axes.known) shape = FreshShape(c, shape.size());
  for (int k = 0; k < axes.list.size(); ++k) {
    const std::optional<int64_t> step = c.Known(c.Value(4, k));
    if (step == std::optional<int64_t>(0)) return Error(kInvalid, "a slice's step cannot be 0");
    auto& size = shape[axes.list[k]];
    size = step ? SelectRange(c, k, size, *step).count : c.Fresh();
  }
  c.AddOutput(c.type(0), shape);
  return {};
}

template <class C>
Status Infer(C& c, const BroadcastOp& /*op*/) {
  TIERCEL_ASSIGN(const Shape<C> target, ReadShape(c, 1));
  auto shape = BroadcastShapes(c, c.shape(0), target);
  for (const auto& size : target) {
    if (c.IsNegative(size).value_or(false)) shape.reset();
  }
  if (!shape) {
    return Error(kInvalid, "cannot broadcast %s to %s", c.Text(c.shape(0)).c_str(),
                 c.Text(target).c_str());
  }
  c.AddOutput(c.type(0), *shape);
  return {};
}

template <class C>
Status Infer(C& c, const ConcatOp& op) {
  TIERCEL_TRY(RequireAxis(c, op.axis));
  Shape<C> shape = c.shape(0);
  for (int input = 1; input < c.input_count(); ++input) {
    TIERCEL_TRY(RequireSameType(c, input));
    const Shape<C>& part = c.shape(input);
    bool fits = part.size() == shape.size();
    for (int i = 0; fits && i < shape.size(); ++i) {
      fits = i == op.axis || c.RequireEqual(shape[i], part[i]);
    }
    if (!fits) return Mismatch(c, "parts that differ on the joined axis only", 0, input);
    shape[op.axis] = shape[op.axis] + part[op.axis];
  }
  c.AddOutput(c.type(0), shape);
  return {};
}

template <class C>
Status Infer(C& c, const PadOp& op) {
  using Dim = typename C::Dim;
  Shape<C> shape = c.shape(0);
  TIERCEL_TRY(RequireSameType(c, 1));
  if (!c.RequireEqual(Product(c, c.shape(1)), Dim(1))) return Mismatch(c, "one fill value", 1);
  TIERCEL_ASSIGN(const int length, HostLength(c, 2));
  if (length != 2 * shape.size()) return Mismatch(c, "two pads for each dimension", 0, 2);
  for (int i = 0; i < shape.size(); ++i) {
    const Dim before = c.Value(2, i);
    const Dim after = c.Value(2, shape.size() + i);
    const Dim kept = shape[i] + c.Min(before, Dim(0)) + c.Min(after, Dim(0));
    shape[i] = shape[i] + before + after;
    const bool repeats = op.fill != PadFill::kConstant && c.Known(shape[i]).value_or(0) > 0;
    if (c.IsNegative(repeats ? kept - Dim(1) : kept).value_or(false)) {
      return Error(kInvalid, "the pads of axis %d leave too little of shape %s", i,
                   c.Text(c.shape(0)).c_str());
    }
  }
  c.AddOutput(c.type(0), shape);
  return {};
}

}  // namespace tiercel::shape_rules
