#include "serialization/lowering/transposed_conv.h"

namespace tiercel::lowering {
namespace {

// Spreads the elements along `axis` `step` apart, with zeros between them and after the last.
Tensor Spaced(Tensor x, int axis, int64_t step) {
  if (step == 1) return x;
  Sizes shape = x.DimList(0, x.rank());
  shape[axis] = x.Dim(axis) * step;
  return x.Unsqueeze({axis + 1}).Pad(axis + 1, 0, step - 1, 0).Reshape(shape);
}

}  // namespace

// Each of the
// `stride` phases of the output is an ordinary convolution with every stride-th tap, so all the
// phases are computed as channels of one Conv, on the backends' tuned kernels, and interleaved.
Tensor ConvolvePhases(Tensor x, Tensor w, const Window& window, int64_t groups) {
  const int spatial = w.rank() - 2;
  const Tensor group_channels = w.Dim(0) / groups;
  const Tensor filters = w.Dim(1) * groups;
  ConvOp op = {
      {Dims(spatial, 1), Dims(spatial, 1), Dims(spatial, 0), Dims(spatial, 0)}, groups, {}};
  // Interleaving then moves whole pixels. With groups, each group's phases must stay together.
  const bool phases_first = groups == 1;
  // The weights become [groups, channels, filters and phases, taps...].
  w = w.Reshape(Chain({groups, group_channels}, w.DimList(1, w.rank())));
  for (int turn = 0; turn < spatial; ++turn) {
    const int i = phases_first ? spatial - 1 - turn : turn;
    const int axis = i + 3;
    const int64_t stride = window.strides[i];
    const int64_t extent = (w.FixedDim(axis) - 1) * window.dilations[i] + 1;
    const int64_t taps = (extent + stride - 1) / stride;
    w = Spaced(w, axis, window.dilations[i]);
    if (w.FixedDim(axis) != taps * stride) w = w.Pad(axis, 0, taps * stride - w.FixedDim(axis), 0);
    Sizes shape = w.DimList(0, w.rank());
    const Sizes split = Chain(w.DimList(0, axis), {taps, stride}, w.DimList(axis + 1, w.rank()));
    shape[2] = w.Dim(2) * stride;
    shape[axis] = taps;
    w = w.Reshape(split).Reverse(axis).MoveAxis(axis + 1, phases_first ? 2 : 3).Reshape(shape);
    op.window.pads_begin[i] = op.window.pads_end[i] = taps - 1;
  }
  w = w.MoveAxis(1, -1);
  w = w.Reshape(Chain({w.Elements(0, 2)}, w.DimList(2, w.rank())));
  const Tensor y = x.emit().Add(op, {x, w});

  Sizes split = y.DimList(0, spatial + 1);
  if (!phases_first) split.push_back(filters);
  Sizes shape = {y.Dim(0)};
  Ints order = {0};
  for (int i = 0; i < spatial; ++i) {
    order.insert(order.end(), {i + 1, std::ssize(split)});
    split.emplace_back(window.strides[i]);
    shape.emplace_back(y.Dim(i + 1) * window.strides[i]);
  }
  if (phases_first) split.push_back(filters);
  order.push_back(phases_first ? 2 * spatial + 1 : spatial + 1);
  return y.Reshape(split).Transpose(order).Reshape(Chain(shape, {filters}));
}

}  // namespace tiercel::lowering
