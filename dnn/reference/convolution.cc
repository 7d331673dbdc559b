#include <optional>

#include "dnn/core/window.h"
#include "dnn/reference/arithmetic.h"
#include "dnn/reference/epilogue.h"
#include "dnn/reference/kernels.h"

namespace tiercel::reference {
namespace {

// The input position along `axis` that `tap` of the output element `index` reads.
int64_t Position(const WindowGeometry& window, const Dims& index, const Dims& tap, int axis) {
  return index[axis + 1] * window.strides[axis] + tap[axis] * window.dilations[axis] -
         window.pads_begin[axis];
}

// The offset of that pixel's first channel; nothing in the padding.
std::optional<int64_t> PixelOffset(const Tensor& x, const WindowGeometry& window, const Dims& index,
                                   const Dims& tap) {
  int64_t offset = index[0] * x.strides[0];
  for (int axis = 0; axis < tap.size(); ++axis) {
    const int64_t position = Position(window, index, tap, axis);
    if (position < 0 || position >= window.input[axis]) return std::nullopt;
    offset += position * x.strides[axis + 1];
  }
  return offset;
}

bool WithinPadding(const WindowGeometry& window, const Dims& index, const Dims& tap) {
  for (int axis = 0; axis < tap.size(); ++axis) {
    if (Position(window, index, tap, axis) >= window.input[axis] + window.pads_end[axis]) {
      return false;
    }
  }
  return true;
}

}  // namespace

Status Compute(const ConvOp& op, const Call& call) {
  const Tensor& x = call.inputs[0];
  const Tensor& w = call.inputs[1];
  const Dims& shape = call.outputs[0].shape;
  const WindowGeometry window = ResolveWindow(op, x.shape, w.shape, shape);
  const Indices taps(window.kernel);
  const int64_t depth = w.shape.back();
  int64_t pad_value = op.pad_value;
  const Tensor padding = {TensorDesc::Dense(DType::kInt64, {}), &pad_value, {}};
  Epilogue epilogue(op.epilogue, call);
  for (const Dims& index : Indices(shape)) {
    const int64_t filter = index.back();
    const int64_t first_channel = filter / (w.shape[0] / op.groups) * depth;
    Scalar sum;
    for (const Dims& tap : taps) {
      const std::optional<int64_t> pixel = PixelOffset(x, window, index, tap);
      if (!pixel && op.pad_value == 0) continue;
      int64_t weights = filter * w.strides[0];
      for (int axis = 0; axis < tap.size(); ++axis) weights += tap[axis] * w.strides[axis + 1];
      const int64_t stride = x.strides.back();
      AddProducts(pixel ? Line{x, *pixel + first_channel * stride, stride} : Line{padding, 0, 0},
                  {w, weights, w.strides.back()}, depth, sum);
    }
    epilogue.Store(index, sum);
  }
  return {};
}

Status Compute(const LocalConvOp& op, const Call& call) {
  const Tensor& x = call.inputs[0];
  const Tensor& w = call.inputs[1];
  const Dims& shape = call.outputs[0].shape;
  const WindowGeometry window = ResolveWindow(op, x.shape, w.shape, shape);
  const Indices taps(window.kernel);
  Epilogue epilogue(op.epilogue, call);
  for (const Dims& index : Indices(shape)) {
    const int64_t group = index[3] / w.shape[6];
    const int64_t filter =
        w.Offset({index[1] / (shape[1] / w.shape[0]), index[2] / (shape[2] / w.shape[1]), group, 0,
                  0, 0, index[3] % w.shape[6]});
    Scalar sum;
    for (const Dims& tap : taps) {
      const std::optional<int64_t> pixel = PixelOffset(x, window, index, tap);
      if (!pixel) continue;
      AddProducts({x, *pixel + group * w.shape[5] * x.strides[3], x.strides[3]},
                  {w, filter + tap[0] * w.strides[3] + tap[1] * w.strides[4], w.strides[5]},
                  w.shape[5], sum);
    }
    epilogue.Store(index, sum);
  }
  return {};
}

Status Compute(const PoolOp& op, const Call& call) {
  const Tensor& x = call.inputs[0];
  const Tensor& y = call.outputs[0];
  const WindowGeometry window = ResolveWindow(op, x.shape, y.shape);
  const Indices taps(window.kernel);
  const bool average = op.kind == PoolKind::kAverage;
  for (const Dims& index : Indices(y.shape)) {
    Scalar result = average ? Scalar() : Lowest(x.type);
    double count = 0;
    for (const Dims& tap : taps) {
      const std::optional<int64_t> pixel = PixelOffset(x, window, index, tap);
      if (pixel || (op.count_padding && WithinPadding(window, index, tap))) ++count;
      if (!pixel) continue;
      result = Apply(average ? Opcode::kAdd : Opcode::kMax, x.type, result,
                     x.Load(*pixel + index.back() * x.strides.back()));
    }
    y.Store(y.Offset(index), average ? Scalar{result.real / count} : result);
  }
  return {};
}

}  // namespace tiercel::reference
