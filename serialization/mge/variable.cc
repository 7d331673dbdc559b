#include "serialization/mge/variable.h"

#include <algorithm>
#include <cmath>

#include "dnn/core/elements.h"

namespace tiercel::mge {
namespace {

// Keeps products with sizes far from overflow.
constexpr double kLargestFactor = 1 << 16;

bool IsFewWholeNumbers(const Variable& variable) {
  if (variable.holds_sizes()) return true;
  const graph::Value* value = variable.Elements().value();
  const std::optional<Dims> shape = value->fixed_shape();
  if (variable.type().quantized || !shape || ElementCount(*shape) > graph::kMaxTrackedElements) {
    return false;
  }
  if (value->type() == DType::kInt32) return true;
  if (value->type() != DType::kFloat32 || !value->is_constant()) return false;
  for (int64_t i = 0; i < ElementCount(*shape); ++i) {
    const double number = LoadScalar(value->data(), value->type(), i).real;
    if (number != std::trunc(number) || std::abs(number) > kLargestFactor) return false;
  }
  return true;
}

bool IsOneElement(Tensor x) {
  const std::optional<Dims> shape = x.value()->fixed_shape();
  return shape && ElementCount(*shape) == 1;
}

// Whether `other` broadcasts against `image` in that layout just as it does in NCHW.
bool BroadcastsAlike(const Variable& other, Tensor image, const Layout& layout) {
  const Tensor x = other.Elements();
  if (x.rank() != layout.rank()) return x.rank() < layout.rank() && IsOneElement(x);
  if (layout.block == 1) return true;
  const int64_t blocks = x.KnownDim(static_cast<int64_t>(layout.axes.find('C'))).value_or(0);
  const int64_t block = x.KnownDim(-1).value_or(0);
  return (blocks == 1 && block == 1) ||
         (block == layout.block && image.KnownDim(1) == blocks * block);
}

}  // namespace

Variable::Variable(Tensor tensor)
    : Variable(tensor, {tensor.type() == DType::kInt64 ? DType::kInt32 : tensor.type()}) {}

Variable Variable::FromReal(Tensor real, const ElementType& type) {
  if (!type.quantized) return {real.Cast(type.storage), type};
  // Halves go to even, as in ONNX, whose form the kernels know. MegEngine has both roundings.
  return {Quantize(real, type.scale, type.zero_point, type.storage), type};
}

Tensor Variable::Elements() const { return ToLayout(held_, layout_); }

Tensor Variable::Stored() const { return Elements().Cast(type_.storage); }

Tensor Variable::Real() const {
  return type_.quantized ? Dequantize(Stored(), type_.scale, type_.zero_point) : Stored();
}

Tensor Variable::Integers() const { return Elements().Cast(DType::kInt64); }

Tensor Variable::Integer() const { return Integers().Reshape({}); }

Variable Variable::FromLayout(const Layout& layout) const {
  if (layout == layout_ && !layout.IsPlain()) return With(held_);
  return With(Rearrange(Elements(), layout.axes, "NCHW"));
}

Layout ShareLayout(Variables& operands) {
  const auto held = std::ranges::find_if(operands, [](auto& x) { return !x.layout().IsPlain(); });
  if (held == operands.end()) return {};
  const Layout layout = held->layout();
  const Tensor image = held->FromLayout(layout).Elements();
  if (!std::ranges::all_of(operands, [&](auto& x) { return BroadcastsAlike(x, image, layout); })) {
    return {};
  }
  for (Variable& operand : operands) {
    const Tensor x = operand.Elements();
    operand = x.rank() == layout.rank() ? operand.FromLayout(layout) : operand.With(x.Reshape({}));
  }
  return layout;
}

bool ShareSizes(Variables& operands) {
  if (std::ranges::none_of(operands, &Variable::holds_sizes) ||
      !std::ranges::all_of(operands, IsFewWholeNumbers)) {
    return false;
  }
  for (Variable& operand : operands) {
    const Tensor x = operand.Elements();
    if (!x.value()->is_constant()) {
      operand = operand.With(operand.Integers());
      continue;
    }
    // The graph cannot see through a cast from floats.
    const Dims shape = *x.value()->fixed_shape();
    Ints numbers(ElementCount(shape));
    ConvertElements(x.value()->data(), x.type(), numbers.data(), DType::kInt64,
                    std::ssize(numbers));
    operand = operand.With(x.emit().Constant(DType::kInt64, shape, graph::AdoptBytes(numbers)));
  }
  return true;
}

Tensor RoundAway(Tensor x) {
  // The float32 just under a half, since a whole half would carry that very number up to 1.
  constexpr float kUnderHalf = 0x1.fffffep-2f;
  const Tensor wide = x.Cast(DType::kFloat32);
  const Tensor size = Apply(Opcode::kFloor, Apply(Opcode::kAbs, wide) + kUnderHalf);
  return Select(wide < 0, -size, size).Cast(x.type());
}

}  // namespace tiercel::mge
