#include "serialization/onnx/lowerings/quantization.h"

#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"

namespace tiercel::onnx {
namespace {

Tensor ScalarIfOne(Tensor x) {
  const std::optional<Dims> shape = x.value()->fixed_shape();
  if (!shape || shape->empty() || ElementCount(*shape) != 1) return x;
  return x.value()->is_constant() ? x.emit().Constant(x.type(), {}, x.value()->bytes())
                                  : OneElement(x);
}

// The node's scale and zero point, per tensor, per axis or per block, spread over input 0.
Quantization ReadSpread(Node& node) {
  const Tensor x = node.Input(0);
  const int64_t axis = node.Int("axis", 1);
  const int64_t block = node.Int("block_size", 0);
  const auto spread = [&](Tensor values) {
    if (values.rank() == 0) return values;
    if (block > 0) return values.Gather(axis, node.emit().Iota(x.Dim(axis)) / block);
    values.RequireShape("a scale and zero point for each index,", {x.KnownDim(axis).value_or(-1)});
    return values.AlongAxis(x.Axis(axis), x.rank());
  };
  const Quantization given = Quantization::Read(node, 1);
  return {spread(given.scale), given.zero ? std::optional(spread(*given.zero)) : std::nullopt};
}

void QuantizeLinear(Node& node) {
  node.Ignore({"saturate"});  // It concerns the 8-bit floats only.
  const Quantization how = ReadSpread(node);
  const int64_t declared = node.Int("output_dtype", 0);
  const DType type = declared != 0 ? ToDType(declared) : how.zero ? how.zero->type() : kUint8;
  const int64_t asked = node.Int("precision", 0);
  const DType precision = asked != 0 ? ToDType(asked) : how.scale.type();
  const bool is_instruction = !IsFloat(type) || (IsFloat8(type) && node.Flag("saturate", true));
  if (is_instruction && !IsHalfWidth(precision))
    return node.Output(how.Quantize(node.Input(0), type));
  Tensor quotient = node.Input(0).Cast(kFloat32) / how.scale.Cast(kFloat32);
  if (IsHalfWidth(precision)) quotient = quotient.Cast(precision).Cast(kFloat32);
  if (is_instruction) return node.Output(how.Round(quotient, type));
  if (how.zero) quotient = quotient + how.zero->Cast(kFloat32);
  node.Output(CastToNarrowFloat(node, quotient, type));
}

void DequantizeLinear(Node& node) {
  const Quantization how = ReadSpread(node);
  const int64_t declared = node.Int("output_dtype", 0);
  node.Output(
      how.Dequantize(node.Input(0)).Cast(declared != 0 ? ToDType(declared) : how.scale.type()));
}

void DynamicQuantizeLinear(Node& node) {
  const Tensor x = node.Input(0);
  const Quantization how = QuantizationByRange(x);
  node.Output(how.Quantize(x, kUint8));
  node.Output(how.scale);
  if (how.zero) node.Output(*how.zero);
}

void BitCast(Node& node) {
  const Tensor x = node.Input(0);
  const BitCastOp op = {x.type(), ToDType(node.Int("to"))};
  if (BitsOf(op.from) != BitsOf(op.to)) {
    Invalid("expected types of one width, found %s and %s", NameOf(op.from), NameOf(op.to));
  }
  node.Output(node.emit().Add(op, {x}));
}

// float8_e8m0 is a float32's exponent.
Tensor CastToExponent(Tensor x, std::string_view rounding, bool saturate) {
  constexpr int64_t kUnit = 1 << 23;
  constexpr int64_t kNan = 255;
  Emitter& emit = x.emit();
  const Tensor bits = emit.Add(BitCastOp{kFloat32, kUint32}, {x.Cast(kFloat32)}) & INT32_MAX;
  const int64_t carry = rounding == "up" ? kUnit - 1 : rounding == "nearest" ? kUnit / 2 : 0;
  // The least value is a subnormal float32, with half a unit as its bits.
  const Tensor rounded = Select(bits + carry / 2 < kUnit, 0, (bits + carry) / kUnit);
  const Tensor exponent = Min(rounded, saturate ? kNan - 1 : kNan);
  const Tensor is_number = saturate ? Equal(x, x) : Equal(x, x) & (0 < bits);
  return emit.Add(BitCastOp{kUint8, kFloat8E8M0}, {Select(is_number, exponent, kNan).Cast(kUint8)});
}

constexpr Operator kQuantizationOperators[] = {
    {"BitCast", BitCast},
    {"DequantizeLinear", DequantizeLinear},
    {"DynamicQuantizeLinear", DynamicQuantizeLinear},
    {"QuantizeLinear", QuantizeLinear},
    {"com.microsoft.DequantizeLinear", DequantizeLinear},
    {"com.microsoft.QuantizeLinear", QuantizeLinear},
};

}  // namespace

std::optional<Tensor> ReadZeroPoint(Node& node, int index) {
  const std::optional<Tensor> zero = node.OptionalInput(index);
  return zero ? std::optional(ScalarIfOne(*zero)) : std::nullopt;
}

Quantization Quantization::Read(Node& node, int first) {
  return {ScalarIfOne(node.Input(first)), ReadZeroPoint(node, first + 1)};
}

Tensor Quantization::Dequantize(Tensor q) const {
  return lowering::Dequantize(q, scale, zero ? TensorOrNumber(*zero) : 0);
}

Tensor Quantization::Quantize(Tensor x, DType type) const {
  // Adding -0 changes nothing, not even a float8's sign of zero.
  return zero ? lowering::Quantize(x, scale, *zero, zero->type())
              : lowering::Quantize(x, scale, -0.0, type);
}

Tensor Quantization::Round(Tensor quotient, DType type) const {
  return Quantization{quotient.emit().Number(kFloat32, 1), zero}.Quantize(quotient, type);
}

Quantization QuantizationByRange(Tensor x) {
  const Ints all = Range(0, x.rank());
  const Tensor low = Min(x.Reduce(ReduceKind::kMin, all), 0);
  const Tensor span = Max(x.Reduce(ReduceKind::kMax, all), 0) - low;
  const Tensor scale = Select(Equal(span, 0), 1, span / UINT8_MAX);
  return {scale, lowering::Quantize(-low, scale, 0, kUint8)};
}

Tensor CastToNarrowFloat(Node& node, Tensor x, DType type) {
  const bool saturate = node.Flag("saturate", true);
  if (type == kFloat8E8M0) {
    return CastToExponent(x, node.Choice("round_mode", {"up", "down", "nearest"}), saturate);
  }
  if (!saturate || type == kFloat4E2M1) return x.Cast(type);
  const double largest = type == kFloat8E4M3Fn ? 448 : type == kFloat8E4M3Fnuz ? 240 : 57344;
  const Tensor real = x.type() == kFloat64 ? x : x.Cast(kFloat32);
  const Tensor clamped = Clamp(real, -largest, largest);
  // The types with no negative zero once took an infinity for NaN, even when saturating.
  const bool keeps_infinity =
      node.opset() < 24 && (type == kFloat8E4M3Fnuz || type == kFloat8E5M2Fnuz);
  return (keeps_infinity ? Select(Apply(kAbs, real) < INFINITY, clamped, real) : clamped)
      .Cast(type);
}

Operators QuantizationOperators() { return kQuantizationOperators; }

}  // namespace tiercel::onnx
