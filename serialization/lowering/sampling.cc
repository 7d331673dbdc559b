#include "serialization/lowering/sampling.h"

namespace tiercel::lowering {
namespace {

using enum DType;
using enum Opcode;

int Radius(const Filter& filter) { return filter.kind == Filter::kCubic ? 2 : 1; }

Tensor WeightAt(const Filter& filter, Tensor offset) {
  const Tensor d = Min(Apply(kAbs, offset), Radius(filter));
  if (filter.kind != Filter::kCubic) return 1 - d;
  const double a = filter.cubic_a;
  return Select(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, (((d - 5) * d + 8) * d - 4) * a);
}

struct Tap {
  Tensor position;
  std::optional<Tensor> weight;  // None is 1.
};

std::vector<Tap> TapsAround(Tensor at, const Filter& filter) {
  if (filter.kind == Filter::kNearest) return {{Apply(kRound, at).Cast(kInt64), std::nullopt}};
  const Tensor below = Apply(kFloor, at);
  std::vector<Tap> taps;
  for (int k = 1 - Radius(filter); k <= Radius(filter); ++k) {
    taps.push_back({below.Cast(kInt64) + k, WeightAt(filter, at - below - k)});
  }
  return taps;
}

Tensor IsInside(Tensor position, Tensor size) { return (0 <= position) & (position < size); }

Tensor Pick(Tensor x, int axis, Tensor positions, const Resampling& how) {
  return x.Gather(axis, positions).Cast(how.result_type.value_or(x.type()));
}

Tensor Antialiased(Tensor x, int axis, Tensor at, const Resampling& how, Tensor scale) {
  const Tensor reach = Apply(kCeil, Radius(how.filter) / scale).Cast(kInt64);
  const Tensor centers = at.Unsqueeze({1});
  const Tensor positions =
      Apply(kFloor, centers).Cast(kInt64) + (x.emit().Iota(2 * reach) + (1 - reach));
  Tensor weights = WeightAt(how.filter, (positions.Cast(at.type()) - centers) * scale);
  if (how.exclude_outside) weights = Select(IsInside(positions, x.Dim(axis)), weights, 0);
  const Tensor taps = Pick(x, axis, Clamp(positions, 0, x.Dim(axis) - 1), how);
  weights = (weights / weights.Reduce(ReduceKind::kSum, {1}, true)).Cast(taps.type());
  return (taps * weights.Unsqueeze(Range(2, taps.rank() - axis)))
      .Reduce(ReduceKind::kSum, {axis + 1});
}

Tensor Confined(Tensor position, Tensor size, Border border) {
  if (border == Border::kZeros || border == Border::kEdge) return Clamp(position, 0, size - 1);
  const bool centers = border == Border::kMirrorCenters;
  const Tensor period = centers ? Max(2 * size - 2, 1) : 2 * size;
  const Tensor phase = Apply(kMod, position, period);
  return Select(phase < size, phase, period - phase - (centers ? 0 : 1));
}

}  // namespace

Tensor Resample(Tensor x, int axis, Tensor at, const Resampling& how) {
  if (how.antialias_scale && how.filter.kind != Filter::kNearest) {
    return Antialiased(x, axis, at, how, Min(*how.antialias_scale, 1));
  }
  const Tensor size = x.Dim(axis);
  std::vector<Tap> taps = TapsAround(at, how.filter);
  const auto read = [&](const Tap& tap) {
    return Pick(x, axis, Confined(tap.position, size, Border::kEdge), how);
  };
  Tensors weights;
  for (const Tap& tap : taps) {
    if (!tap.weight) return read(tap);
    weights.push_back(how.exclude_outside ? Select(IsInside(tap.position, size), *tap.weight, 0)
                                          : *tap.weight);
  }
  const Tensor total = Sum(weights);
  Tensors terms;
  for (size_t k = 0; k < taps.size(); ++k) {
    const Tensor weight = how.exclude_outside ? weights[k] / total : weights[k];
    const Tensor picked = read(taps[k]);
    terms.push_back(picked * weight.Cast(picked.type()).AlongAxis(axis, x.rank()));
  }
  return Sum(terms);
}

Tensor SampleAt(Tensor x, const Tensors& at, const Filter& filter, Border border) {
  // Each tap in space, with the row of its pixel and whether that is within the image.
  struct Pixel {
    Tap tap;
    Tensor inside;
  };
  Emitter& emit = x.emit();
  std::vector<Pixel> pixels = {
      {{emit.Iota(x.Dim(0)).Unsqueeze({1}), std::nullopt}, emit.Number(kBool, 1)}};
  for (int i = 0; i < std::ssize(at); ++i) {
    const Tensor size = x.Dim(i + 1);
    std::vector<Pixel> next;
    for (const Tap& tap : TapsAround(at[i], filter)) {
      const Tensor position = Confined(tap.position, size, border);
      const Tensor inside = IsInside(tap.position, size);
      for (const auto& [outer, outer_inside] : pixels) {
        const auto weight = outer.weight && tap.weight ? *outer.weight * *tap.weight : tap.weight;
        next.push_back({{outer.position * size + position, weight}, outer_inside & inside});
      }
    }
    pixels = std::move(next);
  }
  const Tensor rows = x.Reshape({x.Elements(0, x.rank() - 1), x.Dim(-1)});
  Tensors terms;
  for (const auto& [tap, inside] : pixels) {
    Tensor term = rows.Gather(0, tap.position);
    if (tap.weight) term = term * tap.weight->Cast(x.type()).Unsqueeze({2});
    terms.push_back(border == Border::kZeros ? Select(inside.Unsqueeze({2}), term, 0) : term);
  }
  return Sum(terms);
}

}  // namespace tiercel::lowering
