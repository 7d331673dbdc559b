#include "serialization/lowering/taps.h"

#include "serialization/lowering/sampling.h"

namespace tiercel::lowering {

Sizes WindowCounts(const Window& window, const Sizes& plane, const Sizes& kernel) {
  Sizes counts;
  for (int i = 0; i < std::ssize(plane); ++i) {
    const Tensor padded = plane[i] + (window.pads_begin[i] + window.pads_end[i]);
    counts.emplace_back((padded - (kernel[i] - 1) * window.dilations[i] - 1) / window.strides[i] +
                        1);
  }
  return counts;
}

Tensors WindowPositions(Emitter& emit, const Window& window, const Sizes& kernel,
                        const Sizes& counts) {
  const int spatial = static_cast<int>(kernel.size());
  Tensors positions;
  for (int i = 0; i < spatial; ++i) {
    const Tensor tap = emit.Iota(kernel[i]) * window.dilations[i] - window.pads_begin[i];
    const Tensor start = emit.Iota(counts[i]) * window.strides[i];
    const Tensor at = tap.AlongAxis(i, 2 * spatial) + start.AlongAxis(i, spatial);
    positions.push_back(at.Broadcast(Chain(kernel, counts)).Reshape({-1}));
  }
  return positions;
}

Tensor ConvolveDeformed(const ConvOp& op, Tensor x, Tensor w, int64_t fields, Tensor offsets,
                        const std::optional<Tensor>& mask) {
  const int rank = w.rank();
  x.RequireShape("an input", Ints(rank, -1));
  const Tensor batch = x.Dim(0);
  const Tensor group_channels = x.Dim(1) / fields;
  const Tensor taps = w.Elements(2, rank);
  const Sizes plane = WindowCounts(op.window, x.DimList(2, rank), w.DimList(2, rank));
  const Tensor points = offsets.Elements(2, rank);
  // Each group of channels with offsets of its own becomes an image.
  const Tensor images = x.Reshape(Chain({batch * fields, group_channels}, x.DimList(2, rank)));
  offsets = offsets.Reshape({batch * fields, taps, rank - 2, points});
  Tensors at = WindowPositions(x.emit(), op.window, w.DimList(2, rank), plane);
  for (int i = 0; i < rank - 2; ++i) {
    at[i] =
        at[i].Cast(offsets.type()) + offsets.Gather(2, i).Reshape({batch * fields, taps * points});
  }
  Tensor samples = SampleAt(images.MoveAxis(1, -1), at, {}, Border::kZeros)
                       .Reshape({batch, fields, taps, points, group_channels});
  if (mask) samples = samples * mask->Reshape({batch, fields, taps, points, 1});
  const Tensor summed = w.Elements(1, rank);
  const Tensor columns =
      samples.Transpose({0, 1, 4, 2, 3}).Reshape({batch, op.groups, summed, points});
  return MatMul(w.Reshape({op.groups, w.Dim(0) / op.groups, summed}), columns)
      .Reshape(Chain({batch, w.Dim(0)}, plane));
}

}  // namespace tiercel::lowering
