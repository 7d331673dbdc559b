#pragma once

#include <optional>

#include "serialization/lowering/tensor.h"

// Reading a tensor between its elements. Coordinates are floats in which element i lies at i.

namespace tiercel::lowering {

struct Filter {
  enum Kind : uint8_t { kNearest, kLinear, kCubic };

  Kind kind = kLinear;  // kNearest rounds ties to even: round the coordinates first for the others.
  double cubic_a = -0.75;
};

struct Resampling {
  Filter filter;
  // Taps beyond the ends are left out, rather than read from the end.
  bool exclude_outside = false;
  // Below 1, it widens the filter by its reciprocal. Of rank 0, and of the coordinates' type.
  std::optional<Tensor> antialias_scale = std::nullopt;
  double gain = 1;  // Multiplies the weights.
};

// `x` read along `axis` at the list of coordinates `at`. Other filters than kNearest take
// and give the types that ResampleOp does.
Tensor Resample(Tensor x, int axis, Tensor at, const Resampling& how);

// What lies outside the image.
enum class Border : uint8_t {
  kZeros,
  kEdge,
  kMirror,         // Mirrored at the outer side of the end elements: b a | a b
  kMirrorCenters,  // Mirrored at their centres: c b | a b c
};

// x [N, spatial..., C], read at P points of each image -> [N, P, C]. `at` has the points'
// coordinates, [N, P], for each spatial axis.
Tensor SampleAt(Tensor x, const Tensors& at, const Filter& filter, Border border);

}  // namespace tiercel::lowering
