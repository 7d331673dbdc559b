#include "serialization/onnx/lowerings/formulas.h"

namespace tiercel::onnx {

Tensor OneElement(Tensor x) { return x.value()->rank() == 0 ? x : x.Reshape({}); }

Tensor Widened(Tensor x) { return IsFloat(x.type()) ? x.Cast(AccumulatorType(x.type())) : x; }

// In the form whose exponential cannot overflow.
Tensor Softplus(Tensor x) { return Max(x, 0) + Apply(kLog1p, Apply(kExp, -Apply(kAbs, x))); }

Tensor Zeros(Emitter& emit, DType type, const Sizes& shape) {
  return emit.Number(type, 0).Broadcast(shape);
}

Tensor AxisIfVector(Tensor x, int64_t axis) {
  return x.emit().List({axis}).Slice(0, 0, Equal(x.Shape().Dim(0), 1).Cast(kInt64));
}

Tensor Squeezed(Tensor x, Tensor axes) {
  return x.emit().Add(ReshapeOp{ReshapeMode::kSqueeze}, {x, axes});
}

Tensor Unsqueezed(Tensor x, Tensor axes) {
  return x.emit().Add(ReshapeOp{ReshapeMode::kUnsqueeze}, {x, axes});
}

Tensor Positions(Tensor x, int64_t axis) {
  return x.emit().Iota(x.Dim(axis)).AlongAxis(x.Axis(axis), x.rank());
}

}  // namespace tiercel::onnx
