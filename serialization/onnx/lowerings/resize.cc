#include "serialization/lowering/sampling.h"
#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"
#include "serialization/onnx/lowerings/windows.h"

namespace tiercel::onnx {
namespace {

// How one axis is resized. The numbers are of rank 0.
struct Stretch {
  int axis;
  Tensor size;                               // int64
  Tensor length;                             // float64: the size before it was rounded.
  std::optional<Tensor> roi = std::nullopt;  // float64 [2]
  bool shrinks = false;                      // By a known scale, whatever the size.
};

Stretch ByScale(Tensor x, int axis, Tensor scales, int64_t entry) {
  const Tensor old_size = x.Dim(axis);
  const Tensor scale = scales.Gather(0, entry);
  const Tensor length = old_size.Cast(kFloat64) * scale.Cast(kFloat64);
  const std::optional<double> known = scales.KnownReal(entry);
  if (known && !(*known > 0)) Invalid("expected positive scales, found %g", *known);
  // Integers keep the size known to the optimizer.
  if (known && *known < INT32_MAX && *known == std::floor(*known)) {
    return {axis, old_size * static_cast<int64_t>(*known), length};
  }
  // The product is a float32's, so that a scale of 0.7 makes 7 of 10.
  if (const std::optional<int64_t> fixed = x.KnownDim(axis); known && fixed) {
    const float product = static_cast<float>(*fixed) * static_cast<float>(*known);
    return {axis, x.emit().Number(kInt64, product), length};
  }
  return {axis, (old_size.Cast(kFloat32) * scale.Cast(kFloat32)).Cast(kInt64), length, std::nullopt,
          known && *known < 1};
}

// For each of `axes` that may change, or all of them with `all`.
std::vector<Stretch> ByScales(Tensor x, const Ints& axes, Tensor scales, bool all) {
  scales.RequireShape("a scale for each axis,", {std::ssize(axes)});
  std::vector<Stretch> stretches;
  for (int64_t k = 0; k < std::ssize(axes); ++k) {
    if (all || scales.KnownReal(k) != 1)
      stretches.push_back(ByScale(x, x.Axis(axes[k]), scales, k));
  }
  return stretches;
}

std::vector<Stretch> BySizes(Node& node, const Ints& axes, Tensor sizes, bool all) {
  const Tensor x = node.Input(0);
  sizes.RequireShape("a size for each axis,", {std::ssize(axes)});
  const std::string_view policy =
      node.Choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  const Tensor old_sizes = x.Shape().Gather(0, node.emit().List(axes)).Cast(kFloat64);
  const Tensor common_scale =
      (sizes.Cast(kFloat64) / old_sizes)
          .Reduce(policy == "not_larger" ? ReduceKind::kMin : ReduceKind::kMax, {0});
  std::vector<Stretch> stretches;
  for (int64_t k = 0; k < std::ssize(axes); ++k) {
    const int axis = x.Axis(axes[k]);
    const Tensor size = sizes.Gather(0, k);
    if (policy != "stretch") {
      const Tensor length = old_sizes.Gather(0, k) * common_scale;
      stretches.push_back({axis, (length + 0.5).Cast(kInt64), length});
    } else if (all || !ProvablyEqual(size, x.Dim(axis))) {
      stretches.push_back({axis, size, size.Cast(kFloat64)});
    }
  }
  return stretches;
}

// Where each element of the result lies in the input. It multiplies before it divides, so that a
// coordinate that should be whole, or a half, is exactly so.
Tensor Coordinates(std::string_view mode, Tensor old_size, const Stretch& stretch) {
  const Tensor i = old_size.emit().Iota(stretch.size).Cast(kFloat64);
  const Tensor length = stretch.length;
  if (mode == "asymmetric") return i * old_size / length;
  // These two modes put the last element of the result, whatever the scale, on an edge.
  const Tensor last = (stretch.size - 1).Cast(kFloat64);
  if (mode == "align_corners") return Select(0 < last, i * (old_size - 1) / last, 0);
  if (stretch.roi) {
    const Tensor start = stretch.roi->Gather(0, 0) * (old_size - 1);
    const Tensor span = stretch.roi->Gather(0, 1) * (old_size - 1) - start;
    return start + Select(0 < last, i * span / last, span / 2);
  }
  const Tensor center = (i + 0.5) * old_size / length;
  if (mode == "tf_half_pixel_for_nn") return center;
  if (mode == "pytorch_half_pixel") return Select(1 < stretch.size, center - 0.5, 0);
  if (mode == "half_pixel") return center - 0.5;
  return center - 0.5 + old_size / 2 * (1 - stretch.size.Cast(kFloat64) / length);
}

Tensor RoundToElement(std::string_view mode, Tensor at, Tensor shrinks) {
  // Scales are float32, so one of a third must find element 3 as a third itself does.
  at = at.Cast(kFloat32);
  if (mode == "round_prefer_floor") return Apply(kCeil, at - 0.5);
  if (mode == "round_prefer_ceil") return Apply(kFloor, at + 0.5);
  if (mode == "floor" || mode == "ceil") return Apply(mode == "floor" ? kFloor : kCeil, at);
  return Select(shrinks, Apply(kCeil, at), Apply(kFloor, at));
}

// Interpolates integers as floats.
DType RealType(DType type, const Filter& filter) {
  if (filter.kind == Filter::kNearest || type == kFloat64) return type;
  return IsFloat(type) || SizeOf(type) <= 2 ? kFloat32 : kFloat64;
}

Filter::Kind ReadFilterKind(std::string_view mode) {
  return mode == "nearest"         ? Filter::kNearest
         : mode.ends_with("cubic") ? Filter::kCubic
                                   : Filter::kLinear;
}

// Later axes cost more to gather along, so they go when the tensor is smallest: last among those
// known to shrink, and first among the rest, since most resizing enlarges.
std::vector<const Stretch*> InCheapestOrder(Tensor x, const std::vector<Stretch>& stretches) {
  std::vector<const Stretch*> order;
  std::ptrdiff_t shrinking = 0;
  for (const Stretch& stretch : stretches) {
    const std::optional<Ints> size = stretch.size.KnownInts();
    const std::optional<int64_t> old_size = x.KnownDim(stretch.axis);
    const bool shrinks = stretch.shrinks || (size && old_size && size->front() < *old_size);
    order.insert(order.begin() + shrinking, &stretch);
    shrinking += shrinks ? 1 : 0;
  }
  return order;
}

void OutputResized(Node& node, const std::vector<Stretch>& stretches, std::string_view transform,
                   std::string_view rounding) {
  const Tensor x = node.Input(0);
  Resampling how = {
      {ReadFilterKind(node.Choice("mode", {"nearest", "linear", "bilinear", "cubic"})),
       node.Float("cubic_coeff_a", -0.75)},
      node.Flag("exclude_outside")};
  const bool antialias = node.Flag("antialias");
  const double extrapolated = node.Float("extrapolation_value", 0);
  // A photograph's bytes or halves are never widened as a whole.
  Tensor y = IsByte(x.type()) || IsFloat(x.type()) ? x : x.Cast(RealType(x.type(), how.filter));
  std::optional<Tensor> outside;
  const std::vector<const Stretch*> order = InCheapestOrder(x, stretches);
  for (const Stretch* stretch : order) {
    // A cubic overshoots, which must not overflow float16 before the last axis.
    if (how.filter.kind == Filter::kCubic && x.type() == kFloat16) {
      how.gain = stretch == order.back() ? std::exp2(order.size() - 1) : 0.5;
    }
    const Tensor old_size = x.Dim(stretch->axis).Cast(kFloat64);
    Tensor at = Coordinates(transform, old_size, *stretch);
    if (stretch->roi) {
      const Tensor beyond = ((at < 0) | (old_size - 1 < at)).AlongAxis(stretch->axis, x.rank());
      outside = outside ? *outside | beyond : beyond;
    }
    if (how.filter.kind == Filter::kNearest) {
      at = RoundToElement(rounding, at, stretch->length < old_size);
    }
    if (antialias) how.antialias_scale = stretch->length / old_size;
    y = Resample(y, stretch->axis, at, how);
  }
  if (outside) y = Select(*outside, extrapolated, y);
  node.Output(y.type() == x.type() || IsFloat(x.type()) ? y.Cast(x.type())
                                                        : Saturated(Apply(kRound, y), x.type()));
}

// Also Resize before opset 11.
void Upsample(Node& node) {
  const Tensor x = node.Input(0);
  const auto* listed = node.opset() < 9 ? node.Find<std::vector<float>>("scales") : nullptr;
  std::vector<float> of_image;
  if (node.opset() < 7 && listed == nullptr) {
    of_image = {1, 1, static_cast<float>(node.Float("height_scale")),
                static_cast<float>(node.Float("width_scale"))};
    listed = &of_image;
  }
  const Tensor scales = listed != nullptr ? node.emit().Reals(*listed) : node.Input(1);
  OutputResized(node, ByScales(x, Range(0, x.rank()), scales, false), "asymmetric", "");
}

void Resize(Node& node) {
  if (node.opset() < 11) return Upsample(node);
  const Tensor x = node.Input(0);
  const Ints axes = node.IntList("axes", Range(0, x.rank()));
  const std::string_view transform =
      node.Choice("coordinate_transformation_mode",
                  {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                   "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
  const bool crops = transform == "tf_crop_and_resize";
  const std::optional<Tensor> roi = NonEmptyInput(node, 1);
  const std::optional<Tensor> scales = NonEmptyInput(node, 2);
  const std::optional<Tensor> sizes = NonEmptyInput(node, 3);
  if (crops && !roi) Invalid("expected a region to crop, found none");
  std::vector<Stretch> stretches;
  if (sizes && !(scales && scales->KnownDim(0))) {
    stretches = BySizes(node, axes, *sizes, crops);
  } else if (scales && !sizes) {
    node.Ignore({"keep_aspect_ratio_policy"});
    stretches = ByScales(x, axes, *scales, crops);
  } else {
    Invalid("expected either scales or sizes, found %s", sizes ? "both" : "neither");
  }
  for (int64_t k = 0; crops && roi && k < std::ssize(axes); ++k) {
    stretches[k].roi = roi->Cast(kFloat64).Reshape({2, axes.size()}).Gather(1, k);
  }
  OutputResized(
      node, stretches, transform,
      node.Choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}));
}

void GridSample(Node& node) {
  const Tensor x = node.Input(0);
  const Tensor grid = Widened(node.Input(1));
  const int spatial = SpatialRank(x);
  Ints expected(spatial + 1, -1);
  expected.push_back(spatial);
  grid.RequireShape("a grid", expected);
  const bool corners = node.Flag("align_corners");
  const Filter filter = {
      ReadFilterKind(node.Choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"}))};
  const std::string_view padding = node.Choice("padding_mode", {"zeros", "border", "reflection"});
  const Border border = padding == "zeros"    ? Border::kZeros
                        : padding == "border" ? Border::kEdge
                        : corners             ? Border::kMirrorCenters
                                              : Border::kMirror;
  const Tensor points = grid.Reshape({x.Dim(0), grid.Elements(1, spatial + 1), spatial});
  Tensors at;
  for (int i = 0; i < spatial; ++i) {
    const Tensor size = x.Dim(i + 2).Cast(grid.type());
    const Tensor shifted = points.Slice(2, spatial - 1 - i, spatial - i).Squeeze({2}) + 1;
    at.push_back(corners ? shifted / 2 * (size - 1) : (shifted * size - 1) / 2);
  }
  const Tensor y =
      SampleAt(ChannelsLast(x.Cast(RealType(x.type(), filter)), spatial + 2), at, filter, border)
          .Reshape(Chain(grid.DimList(0, spatial + 1), {x.Dim(1)}));
  node.Output(ChannelsFirst(y.Cast(x.type()), spatial + 2));
}

void AffineGrid(Node& node) {
  const Tensor theta = Widened(node.Input(0));
  const Tensor size = node.Input(1);
  const int64_t listed = size.KnownDim(0) ? size.FixedDim(0) - 2 : node.Input(0).FixedDim(1);
  const auto spatial = static_cast<int>(std::clamp<int64_t>(listed, 2, 3));
  theta.RequireShape("matrices", {-1, spatial, spatial + 1});
  const bool corners = node.Flag("align_corners");
  const auto column = [&](int index) {
    return theta.Gather(2, index).Unsqueeze(Range(1, spatial + 1));
  };
  Tensors terms = {column(spatial)};
  for (int i = 0; i < spatial; ++i) {
    const Tensor count = size.Gather(0, i + 2).Cast(theta.type());
    const Tensor twice = 2 * node.emit().Iota(size.Gather(0, i + 2)).Cast(theta.type());
    const Tensor at = (corners ? twice / Max(count - 1, 1) : (twice + 1) / count) - 1;
    terms.push_back(at.AlongAxis(i, spatial + 1) * column(spatial - 1 - i));
  }
  node.Output(Sum(terms).Cast(node.Input(0).type()));
}

constexpr Operator kResizeOperators[] = {
    {"AffineGrid", AffineGrid},
    {"GridSample", GridSample},
    {"com.microsoft.GridSample", GridSample},
    {"Resize", Resize},
    {"Upsample", Upsample},
};

}  // namespace

Operators ResizeOperators() { return kResizeOperators; }

}  // namespace tiercel::onnx
