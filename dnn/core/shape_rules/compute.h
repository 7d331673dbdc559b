#pragma once

#include <algorithm>

#include "dnn/core/shape_rules/context.h"

// Shape rules of the elementwise, heavy and row-wise operators.

namespace tiercel::shape_rules {

template <class C>
Status Infer(C& c, const MapOp& op) {
  InlineVector<DType, kMaxProgramInputs> types;
  Shape<C> shape;
  for (int i = 0; i < c.input_count(); ++i) {
    types.push_back(c.type(i));
    const auto joined = BroadcastShapes(c, shape, c.shape(i));
    if (!joined) {
      return Error(kInvalid, "shapes %s and %s do not broadcast together", c.Text(shape).c_str(),
                   c.Text(c.shape(i)).c_str());
    }
    shape = *joined;
  }
  TIERCEL_TRY(VerifyProgram(op.program, types));
  c.AddOutput(op.program.back().type, shape);
  return {};
}

inline bool IsByte(DType type) { return type == DType::kUint8 || type == DType::kInt8; }

template <class C>
Status AddOutputOfSums(C& c, ScalarProgram epilogue, const Shape<C>& shape) {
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
  return AddOutputOfSums(c, epilogue, shape);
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

template <class C>
Status Infer(C& c, const BlockMatMulOp& op) {
  if ((op.bits != 2 && op.bits != 4 && op.bits != 8) || op.block <= 0 || op.block % 16 != 0) {
    return Error(kInvalid,
                 "expected codes of 2, 4 or 8 bits in blocks of a multiple of 16, found %d bits in "
                 "blocks of %d",
                 op.bits, op.block);
  }
  if (!IsFloat(c.type(0)) || IsNarrow(c.type(0)) || c.type(1) != DType::kUint8) {
    return Error(kInvalid, "expected floats and uint8 blocks, found %s and %s", NameOf(c.type(0)),
                 NameOf(c.type(1)));
  }
  Shape<C> shape = c.shape(0);
  const Shape<C> w = c.shape(1);
  using Dim = typename C::Dim;
  if (shape.size() < 2 || w.size() != 3 || !c.RequireEqual(w[2], Dim{op.BlockBytes()}) ||
      !c.RequireEqual(w[1], c.FloorDiv(shape.back() + Dim{op.block - 1}, Dim{op.block}))) {
    return Mismatch(c, "matrices [..., M, K] and blocks [N, ceil(K / block), bytes]", 0, 1);
  }
  shape.back() = w[0];
  return AddOutputOfSums(c, op.epilogue, shape);
}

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

}  // namespace tiercel::shape_rules
