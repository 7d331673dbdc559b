#include "dnn/core/window.h"

#include <algorithm>

namespace tiercel {
namespace {

Dims Spatial(const Dims& shape) {
  return Dims(std::span<const int64_t>(shape).subspan(1, shape.size() - 2));
}

WindowGeometry Resolve(const Window& window, const Dims& kernel, const Dims& x, const Dims& y) {
  WindowGeometry geometry = {Spatial(x),       Spatial(y),        kernel,         window.strides,
                             window.dilations, window.pads_begin, window.pads_end};
  if (window.pad_mode == PadMode::kExplicit) return geometry;
  for (int i = 0; i < kernel.size(); ++i) {
    const int64_t reach =
        (geometry.output[i] - 1) * window.strides[i] + (kernel[i] - 1) * window.dilations[i] + 1;
    const int64_t total = std::max<int64_t>(reach - geometry.input[i], 0);
    geometry.pads_begin[i] = window.pad_mode == PadMode::kSameUpper ? total / 2 : (total + 1) / 2;
    geometry.pads_end[i] = total - geometry.pads_begin[i];
  }
  return geometry;
}

Dims WithLeading(const Dims& dims, int rank, int64_t fill) {
  Dims result(std::max(rank - dims.size(), 0), fill);
  for (const int64_t size : dims) result.push_back(size);
  return result;
}

}  // namespace

WindowGeometry ResolveWindow(const ConvOp& op, const Dims& x, const Dims& w, const Dims& y) {
  return Resolve(op.window, Spatial(w), x, y);
}

WindowGeometry ResolveWindow(const LocalConvOp& op, const Dims& x, const Dims& w, const Dims& y) {
  return Resolve(op.window, {w[3], w[4]}, x, y);
}

WindowGeometry ResolveWindow(const PoolOp& op, const Dims& x, const Dims& y) {
  return Resolve(op.window, op.kernel, x, y);
}

WindowGeometry WithSpatialRank(const WindowGeometry& g, int rank) {
  return {WithLeading(g.input, rank, 1),     WithLeading(g.output, rank, 1),
          WithLeading(g.kernel, rank, 1),    WithLeading(g.strides, rank, 1),
          WithLeading(g.dilations, rank, 1), WithLeading(g.pads_begin, rank, 0),
          WithLeading(g.pads_end, rank, 0)};
}

}  // namespace tiercel
