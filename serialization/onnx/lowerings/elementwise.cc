#include <limits>

#include "serialization/onnx/lowerings/families.h"
#include "serialization/onnx/lowerings/formulas.h"
#include "serialization/onnx/lowerings/quantization.h"

namespace tiercel::onnx {
namespace {

template <Opcode kOpcode>
void Unary(Node& node) {
  node.Output(Apply(kOpcode, node.Input(0)));
}

// Before opset 7 it may be aligned with an axis of the first, rather than with its end.
Tensor SecondOperand(Node& node) {
  const Tensor b = node.Input(1);
  if (node.opset() >= 7) return b;
  const auto* axis = node.Find<int64_t>("axis");
  if (!node.Flag("broadcast") || axis == nullptr) return b;
  const Tensor a = node.Input(0);
  const int reach = a.rank() - a.Axis(*axis);
  if (b.rank() > reach) {
    Invalid("expected an operand that fits %s from axis %" PRId64 " on, found %s",
            a.Describe().c_str(), *axis, b.Describe().c_str());
  }
  return b.Unsqueeze(Range(b.rank(), reach));
}

template <Opcode kOpcode>
void Binary(Node& node) {
  node.Output(Apply(kOpcode, node.Input(0), SecondOperand(node)));
}

template <Opcode kOpcode>
void Swapped(Node& node) {
  node.Output(Apply(kOpcode, SecondOperand(node), node.Input(0)));
}

Tensor Fold(Node& node, Opcode opcode) {
  Tensor result = node.Input(0);
  for (const Tensor& next : node.InputsFrom(1)) result = Apply(opcode, result, next);
  return result;
}

template <Opcode kOpcode>
void Variadic(Node& node) {
  node.Output(Fold(node, kOpcode));
}

// For a formula of several steps on one input, which is rounded once.
template <Tensor (*kFormula)(Node&, Tensor)>
void Formula(Node& node) {
  const Tensor x = node.Input(0);
  node.Output(kFormula(node, Widened(x)).Cast(x.type()));
}

Tensor Celu(Node& node, Tensor x) {
  const double alpha = node.Float("alpha", 1);
  return Max(x, 0) + Min(alpha * Apply(kExpm1, x / alpha), 0);
}

Tensor Elu(Node& node, Tensor x) {
  return Select(x < 0, node.Float("alpha", 1) * Apply(kExpm1, x), x);
}

Tensor Selu(Node& node, Tensor x) {
  const Tensor below = node.Float("alpha", 1.67326319217681884765625f) * Apply(kExpm1, x);
  return node.Float("gamma", 1.05070102214813232421875f) * Select(x < 0, below, x);
}

Tensor HardSigmoid(Node& node, Tensor x) {
  return Clamp(x * node.Float("alpha", 0.2f) + node.Float("beta", 0.5), 0, 1);
}

Tensor LeakyRelu(Node& node, Tensor x) { return Select(x < 0, x * node.Float("alpha", 0.01f), x); }
Tensor ThresholdedRelu(Node& node, Tensor x) { return Select(node.Float("alpha", 1) < x, x, 0); }
Tensor Softsign(Node& /*node*/, Tensor x) { return x / (Apply(kAbs, x) + 1); }
Tensor Swish(Node& node, Tensor x) { return x * Apply(kSigmoid, x * node.Float("alpha", 1)); }

Tensor SoftplusOf(Node& /*node*/, Tensor x) { return Softplus(x); }
Tensor Mish(Node& /*node*/, Tensor x) { return x * Apply(kTanh, Softplus(x)); }

Tensor Shrink(Node& node, Tensor x) {
  if (!IsFloat(x.type())) x = x.Cast(kFloat64);
  const double threshold = node.Float("lambd", 0.5);
  const double bias = node.Float("bias", 0);
  return Select(x < -threshold, x + bias, Select(threshold < x, x - bias, 0));
}

Tensor Gelu(Node& node, Tensor x) {
  return Apply(node.Choice("approximate", {"none", "tanh"}) == "none" ? kGelu : kGeluTanh, x);
}

// The activation of input 0, times input 1.
template <Tensor (*kActivation)(Node&, Tensor)>
void Gated(Node& node) {
  const Tensor gate = node.Input(0);
  node.Output((kActivation(node, Widened(gate)) * Widened(node.Input(1))).Cast(gate.type()));
}

void Mod(Node& node) {
  const Tensor divisor = node.Input(1);
  if (node.Flag("fmod")) return node.Output(Apply(kRem, node.Input(0), divisor));
  const Tensor rest = Apply(kMod, node.Input(0), divisor);
  // Even a zero has the divisor's sign.
  node.Output(IsFloat(rest.type()) ? Apply(kAbs, rest) * Apply(kSign, divisor) : rest);
}

void PRelu(Node& node) {
  const Tensor x = node.Input(0);
  const Tensor slope = node.Input(1);
  if (node.opset() < 7 && slope.rank() == 1 && x.rank() > 1) {
    return node.Output(Select(x < 0, x * slope.AlongAxis(1, x.rank()), x));
  }
  node.Output(Select(x < 0, x * slope, x));
}

void Clip(Node& node) {
  Tensor x = node.Input(0);
  if (node.opset() < 11) {
    constexpr float kLargest = std::numeric_limits<float>::max();
    return node.Output(Clamp(x, node.Float("min", -kLargest), node.Float("max", kLargest)));
  }
  if (const auto low = node.OptionalInput(1)) x = Max(x, OneElement(*low));
  if (const auto high = node.OptionalInput(2)) x = Min(x, OneElement(*high));
  node.Output(x);
}

void Pow(Node& node) {
  const Tensor base = node.Input(0);
  const Tensor exponent = SecondOperand(node);
  const DType type = !IsFloat(base.type()) && IsFloat(exponent.type()) ? kFloat64
                     : exponent.type() != base.type() ? AccumulatorType(base.type())
                                                      : base.type();
  node.Output(Apply(kPow, base.Cast(type), exponent.Cast(type)).Cast(base.type()));
}

void Erf(Node& node) {
  const Tensor x = node.Input(0);
  node.Output(Apply(kErf, IsFloat(x.type()) ? x : x.Cast(kFloat64)).Cast(x.type()));
}

void IsInf(Node& node) {
  const Tensor x = node.Input(0);
  // Nothing equals NaN.
  node.Output(Equal(x, node.Flag("detect_positive", true) ? INFINITY : NAN) |
              Equal(x, node.Flag("detect_negative", true) ? -INFINITY : NAN));
}

void BitShift(Node& node) {
  const bool left = node.Choice("direction", {"LEFT", "RIGHT"}) == "LEFT";
  node.Output(Apply(left ? kShiftLeft : kShiftRight, node.Input(0), node.Input(1)));
}

void CastTo(Node& node, DType type) {
  node.Ignore({"saturate", "round_mode"});  // They concern the 8-bit floats only.
  const Tensor x = node.Input(0);
  if (IsFloat(x.type()) && IsNarrow(type) && IsInteger(type)) {
    // ONNX leaves a number out of range undefined, and its reference implementation gives 0.
    const Tensor real = x.type() == kFloat64 ? x : x.Cast(kFloat32);
    const Tensor error = real - real.Cast(type).Cast(real.type());
    return node.Output(Select(Apply(kAbs, error) < 1, real, 0).Cast(type));
  }
  if (x.type() == type || !IsNarrow(type) || !IsFloat(type)) return node.Output(Convert(x, type));
  node.Output(CastToNarrowFloat(node, x.type() == kString ? Convert(x, kFloat64) : x, type));
}

constexpr Operator kElementwiseOperators[] = {
    {"Abs", Unary<kAbs>},
    {"Acos", Unary<kAcos>},
    {"Acosh", Unary<kAcosh>},
    {"Add", Binary<kAdd>},
    {"And", Binary<kAnd>},
    {"Asin", Unary<kAsin>},
    {"Asinh", Unary<kAsinh>},
    {"Atan", Unary<kAtan>},
    {"Atanh", Unary<kAtanh>},
    {"BitShift", BitShift},
    {"BitwiseAnd", Binary<kAnd>},
    {"BitwiseNot", Unary<kNot>},
    {"BitwiseOr", Binary<kOr>},
    {"BitwiseXor", Binary<kXor>},
    {"Cast", [](Node& n) { CastTo(n, ToDType(n.Int("to"))); }},
    {"CastLike", [](Node& n) { CastTo(n, n.Input(1).type()); }},
    {"Ceil", Unary<kCeil>},
    {"Celu", Formula<Celu>},
    {"Clip", Clip},
    {"Cos", Unary<kCos>},
    {"Cosh", Unary<kCosh>},
    {"Div", Binary<kDiv>},
    {"Elu", Formula<Elu>},
    {"Equal", Binary<kEqual>},
    {"Erf", Erf},
    {"Exp", Unary<kExp>},
    {"Expm1", Unary<kExpm1>},
    {"Floor", Unary<kFloor>},
    {"GeGLU", Gated<Gelu>},
    {"Gelu", [](Node& n) { n.Output(Gelu(n, n.Input(0))); }},
    {"Greater", Swapped<kLess>},
    {"GreaterOrEqual", Swapped<kLessEqual>},
    {"HardSigmoid", Formula<HardSigmoid>},
    {"HardSwish", Unary<kHardSwish>},
    {"Identity", [](Node& n) { n.Output(n.AnyInput(0)); }},
    {"IsInf", IsInf},
    {"IsNaN", [](Node& n) { n.Output(!Equal(n.Input(0), n.Input(0))); }},
    {"LeakyRelu", Formula<LeakyRelu>},
    {"Less", Binary<kLess>},
    {"LessOrEqual", Binary<kLessEqual>},
    {"Log", Unary<kLog>},
    {"Log1p", Unary<kLog1p>},
    {"Max", Variadic<kMax>},
    {"Mean", [](Node& n) { n.Output(Fold(n, kAdd) / n.input_count()); }},
    {"MemcpyFromHost", [](Node& n) { n.Output(n.AnyInput(0)); }},
    {"MemcpyToHost", [](Node& n) { n.Output(n.AnyInput(0)); }},
    {"Min", Variadic<kMin>},
    {"Mish", Formula<Mish>},
    {"Mod", Mod},
    {"Mul", Binary<kMul>},
    {"Neg", Unary<kNeg>},
    {"Not", Unary<kNot>},
    {"Or", Binary<kOr>},
    {"PRelu", PRelu},
    {"Pow", Pow},
    {"Reciprocal", [](Node& n) { n.Output(1 / n.Input(0)); }},
    {"Relu", [](Node& n) { n.Output(Max(n.Input(0), 0)); }},
    {"Round", Unary<kRound>},
    {"Selu", Formula<Selu>},
    {"Shrink", Formula<Shrink>},
    {"Sigmoid", Unary<kSigmoid>},
    {"Sign", Unary<kSign>},
    {"Sin", Unary<kSin>},
    {"Sinh", Unary<kSinh>},
    {"Softplus", Formula<SoftplusOf>},
    {"Softsign", Formula<Softsign>},
    {"Sqrt", Unary<kSqrt>},
    {"Sub", Binary<kSub>},
    {"Sum", Variadic<kAdd>},
    {"SwiGLU", Gated<Swish>},
    {"Swish", Formula<Swish>},
    {"Tan", Unary<kTan>},
    {"Tanh", Unary<kTanh>},
    {"ThresholdedRelu", Formula<ThresholdedRelu>},
    {"Where", [](Node& n) { n.Output(Select(n.Input(0), n.Input(1), n.Input(2))); }},
    {"Xor", Binary<kXor>},
};

}  // namespace

Operators ElementwiseOperators() { return kElementwiseOperators; }

}  // namespace tiercel::onnx
