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

Tensor Confined(Tensor position, Tensor size, Border border) {
  if (border == Border::kZeros || border == Border::kEdge) return Clamp(position, 0, size - 1);
  const bool centers = border == Border::kMirrorCenters;
  const Tensor period = centers ? Max(2 * size - 2, 1) : 2 * size;
  const Tensor phase = Apply(kMod, position, period);
  return Select(phase < size, phase, period - phase - (centers ? 0 : 1));
}

}  // namespace

Tensor Resample(Tensor x, int axis, Tensor at, const Resampling& how) {
  const Tensor size = x.Dim(axis);
  if (how.filter.kind == Filter::kNearest) {
    return x.Gather(axis, Confined(Apply(kRound, at).Cast(kInt64), size, Border::kEdge));
  }
  Emitter& emit = x.emit();
  const Tensor scale =
      how.antialias_scale ? Min(*how.antialias_scale, 1) : emit.Number(at.type(), 1);
  const Tensor reach = Apply(kCeil, Radius(how.filter) / scale).Cast(kInt64);
  const Tensor starts = Apply(kFloor, at).Cast(kInt64) + (1 - reach);
  const Tensor positions = starts.Unsqueeze({1}) + emit.Iota(2 * reach);
  Tensor weights = WeightAt(how.filter, (positions.Cast(at.type()) - at.Unsqueeze({1})) * scale);
  if (how.exclude_outside) weights = Select(IsInside(positions, size), weights, 0);
  if (how.exclude_outside || how.antialias_scale) {
    weights = weights / weights.Reduce(ReduceKind::kSum, {1}, true);
  }
  return emit.Add(
      ResampleOp{axis},
      {x, starts, (weights * how.gain).Cast(x.type() == kFloat64 ? kFloat64 : kFloat32)});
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
