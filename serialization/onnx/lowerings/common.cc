#include "serialization/onnx/lowerings/common.h"

namespace tiercel::onnx {

Tensor OneElement(Tensor x) { return x.value()->rank() == 0 ? x : x.Reshape({}); }

Tensor Widened(Tensor x) { return IsFloat(x.type()) ? x.Cast(AccumulatorType(x.type())) : x; }

Tensor Saturated(Tensor x, DType type) {
  if (!IsInteger(type)) Invalid("expected an integer type, found %s", NameOf(type));
  const double low = IsSignedInteger(type) ? -std::ldexp(1, BitsOf(type) - 1) : 0;
  return Clamp(x, low, low + std::ldexp(1, BitsOf(type)) - 1).Cast(type);
}

// In the form whose exponential cannot overflow.
Tensor Softplus(Tensor x) { return Max(x, 0) + Apply(kLog1p, Apply(kExp, -Apply(kAbs, x))); }

std::optional<Tensor> NonEmptyInput(Node& node, int index) {
  const std::optional<Tensor> input = node.OptionalInput(index);
  return input && input->value()->rank() == 1 && input->KnownDim(0) == 0 ? std::nullopt : input;
}

int64_t FixedInt(Tensor x, const char* role) {
  const std::optional<Ints> values = x.KnownInts();
  if (!values) Unsupported("%s, %s, must be known before the run", role, x.Describe().c_str());
  if (values->size() != 1)
    Invalid("expected one integer as %s, found %s", role, x.Describe().c_str());
  return values->front();
}

int64_t PositiveInt(Node& node, const char* name, std::optional<int64_t> absent) {
  const int64_t value = node.Int(name, absent);
  if (value < 1 || value > INT32_MAX) {
    Invalid("expected attribute '%s' to be a positive 32-bit integer, found %" PRId64, name, value);
  }
  return value;
}

Tensor SpreadOverAxes(Tensor values, const std::optional<Tensor>& axes, int rank,
                      const TensorOrNumber& rest) {
  if (!axes) return values;
  Emitter& emit = values.emit();
  const int64_t count = axes->FixedDim(0);
  values.RequireShape("a value for each axis,", {count});
  // Each axis picks its value, or the one that is appended.
  const Tensor choices = Concat(0, {values, emit.Number(values.type(), rest).Reshape({1})});
  if (const std::optional<Ints> known = axes->KnownInts()) {
    Ints picks(rank, count);
    for (int64_t k = 0; k < count; ++k) {
      const int64_t axis = (*known)[k];
      if (axis < -rank || axis >= rank)
        Invalid("expected an axis of rank %d, found %" PRId64, rank, axis);
      picks[(axis + rank) % rank] = k;
    }
    return choices.Gather(0, emit.List(picks));
  }
  const Tensor all = emit.List(Range(0, rank));
  const Tensor named = Equal(all.Unsqueeze({1}), all.Gather(0, *axes));
  return choices.Gather(0, Select(named, emit.Iota(count), count).Reduce(ReduceKind::kMin, {1}));
}

Tensor Zeros(Emitter& emit, DType type, const Sizes& shape) {
  return emit.Number(type, 0).Broadcast(shape);
}

Tensor Positions(Tensor x, int64_t axis) {
  return x.emit().Iota(x.Dim(axis)).AlongAxis(x.Axis(axis), x.rank());
}

}  // namespace tiercel::onnx
