#pragma once

#include <algorithm>

#include "dnn/core/shape_rules/context.h"
#include "dnn/core/shape_rules/linear_algebra.h"

// Shape rules of the operators of ops/convolution.h.

namespace tiercel::shape_rules {

inline Status VerifyWindow(const Window& window, int spatial_rank) {
  // Keeps the products of window parameters and sizes far from overflow.
  constexpr int64_t kLimit = INT32_MAX;
  const auto fits = [&](const Dims& values, int64_t least) {
    bool valid = values.size() == spatial_rank;
    for (const int64_t value : values) valid = valid && value >= least && value <= kLimit;
    return valid;
  };
  if (fits(window.strides, 1) && fits(window.dilations, 1) && fits(window.pads_begin, 0) &&
      fits(window.pads_end, 0)) {
    return {};
  }
  return Error(kInvalid,
               "expected %d positive strides and dilations and non-negative pads, found strides "
               "%s, dilations %s, pads %s and %s",
               spatial_rank, DimsText(window.strides).c_str(), DimsText(window.dilations).c_str(),
               DimsText(window.pads_begin).c_str(), DimsText(window.pads_end).c_str());
}

// [N, the output's spatial dimensions...] for input 0.
template <class C>
Result<Shape<C>> SlideWindow(C& c, const Window& window, const Shape<C>& kernel, bool ceil_mode) {
  using Dim = typename C::Dim;
  TIERCEL_TRY(VerifyWindow(window, kernel.size()));
  Shape<C> shape = {c.shape(0)[0]};
  for (int i = 0; i < kernel.size(); ++i) {
    const Dim size = c.shape(0)[i + 1];
    const Dim stride(window.strides[i]);
    const auto ceil_div = [&](const Dim& dim) { return c.FloorDiv(dim + stride - Dim(1), stride); };
    const bool same = window.pad_mode != PadMode::kExplicit;
    const Dim extent = (kernel[i] - Dim(1)) * Dim(window.dilations[i]) + Dim(1);
    const Dim slack = size + Dim(window.pads_begin[i] + window.pads_end[i]) - extent;
    Dim count = ceil_div(size);
    if (!same && ceil_mode) {
      count = c.Min(ceil_div(slack) + Dim(1), ceil_div(size + Dim(window.pads_begin[i])));
    } else if (!same) {
      count = c.FloorDiv(slack, stride) + Dim(1);
    }
    if (c.IsNegative(kernel[i] - Dim(1)).value_or(false) ||
        c.IsNegative(Dim(kMaxElements) - extent).value_or(false) ||
        (!same && c.IsNegative(count - Dim(1)).value_or(false))) {
      return Error(kInvalid, "a kernel of %s does not fit the padded input, of shape %s",
                   c.Text(kernel).c_str(), c.Text(c.shape(0)).c_str());
    }
    shape.push_back(count);
  }
  return shape;
}

template <class C>
Status Infer(C& c, const ConvOp& op) {
  using Dim = typename C::Dim;
  const Shape<C>& x = c.shape(0);
  const Shape<C>& w = c.shape(1);
  if (x.size() < 3 || w.size() != x.size()) {
    return Mismatch(c, "an input and weights of one rank, 3 or more", 0, 1);
  }
  if (op.groups < 1 || !c.RequireEqual(x.back(), w.back() * Dim(op.groups)) ||
      c.Known(w[0]).value_or(0) % op.groups != 0) {
    return Error(kInvalid,
                 "expected weights for an input of shape %s (channels last) in %" PRId64
                 " groups, found %s",
                 c.Text(x).c_str(), op.groups, c.Text(w).c_str());
  }
  const int64_t least = c.type(0) == DType::kInt8 ? INT8_MIN : 0;
  if (op.pad_value < least || op.pad_value > (IsByte(c.type(0)) ? least + UINT8_MAX : 0)) {
    return Error(kInvalid, "cannot pad %s with %" PRId64, NameOf(c.type(0)), op.pad_value);
  }
  Shape<C> kernel;
  for (int i = 1; i + 1 < w.size(); ++i) kernel.push_back(w[i]);
  TIERCEL_ASSIGN(Shape<C> shape, SlideWindow(c, op.window, kernel, false));
  shape.push_back(w[0]);
  return AddEpilogueOutput(c, op.epilogue, shape);
}

template <class C>
Status Infer(C& c, const LocalConvOp& op) {
  TIERCEL_TRY(RequireFloat(c));
  const Shape<C>& x = c.shape(0);
  const Shape<C>& w = c.shape(1);
  if (x.size() != 4 || w.size() != 7 || IsKnown(c, w[0] * w[1] * w[2], 0) ||
      !c.RequireEqual(x[3], w[2] * w[5])) {
    return Mismatch(c, "an input [N, H, W, C] and filters [TH, TW, G, KH, KW, C / G, O / G]", 0, 1);
  }
  TIERCEL_ASSIGN(Shape<C> shape, SlideWindow(c, op.window, {w[3], w[4]}, false));
  for (int i = 0; i < 2; ++i) {
    if (c.Known(shape[i + 1]).value_or(0) % std::max<int64_t>(c.Known(w[i]).value_or(1), 1) != 0) {
      return Error(kInvalid, "the output plane %s does not divide into the filter's %s tiles",
                   c.Text(Shape<C>{shape[1], shape[2]}).c_str(),
                   c.Text(Shape<C>{w[0], w[1]}).c_str());
    }
  }
  shape.push_back(w[2] * w[6]);
  return AddEpilogueOutput(c, op.epilogue, shape);
}

template <class C>
Status Infer(C& c, const PoolOp& op) {
  if (op.kernel.empty() || c.shape(0).size() != op.kernel.size() + 2) {
    return Mismatch(c, "a batch, the kernel's dimensions and channels", 0);
  }
  if (op.kind == PoolKind::kAverage) TIERCEL_TRY(RequireFloat(c));
  Shape<C> kernel;
  for (const int64_t size : op.kernel) kernel.push_back(typename C::Dim(size));
  TIERCEL_ASSIGN(Shape<C> shape, SlideWindow(c, op.window, kernel, op.ceil_mode));
  shape.push_back(c.shape(0).back());
  c.AddOutput(c.type(0), shape);
  return {};
}

}  // namespace tiercel::shape_rules
