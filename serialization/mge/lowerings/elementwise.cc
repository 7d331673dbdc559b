#include <algorithm>

#include "serialization/mge/lowerings/formulas.h"
#include "serialization/mge/node.h"

namespace tiercel::mge {
namespace {

using enum fb::Mode;

// ElemwiseMultiType's modes.
enum MixedMode : uint32_t {
  kMulAddToInt32 = 0,
  kMulAddToInt8 = 1,
  kShiftToInt8 = 2,
  kRescaleInt16 = 3,
  kRescaleInt32 = 4,
  kShiftToInt16 = 5,
  kFirstCommonMode = 6,
};
// What the modes from kFirstCommonMode on do to their operands' real values.
constexpr fb::Mode kCommonModes[] = {
    Add,          AddRelu,  Mul,         Smaller,   Larger,       Sub,           Div,
    AddSigmoid,   AddTanh,  Relu,        Abs,       Sigmoid,      Exp,           Tanh,
    MulAdd3,      FastTanh, Negate,      Acos,      Asin,         Ceil,          Cos,
    Expm1,        Floor,    Log,         Log1p,     Sin,          Round,         Erf,
    ErfInv,       Erfc,     ErfcInv,     AbsGrad,   FloorDiv,     Mod,           SigmoidGrad,
    IfPositive,   TanhGrad, Less,        LessEqual, IsEqual,      Pow,           LogSumExp,
    FastTanhGrad, Atan2,    IfLessEqual, HardSwish, AddHardSwish, HardSwishGrad, MulAdd3,
    Mul,          MulAdd3,  IfLess,      IsEqual,   Unequal,      Less,          LessEqual,
    IsNan,        IsInf};

// As MegEngine promotes them: to the wider, and from integers to floats.
Tensors OfOneType(Tensors operands) {
  if (operands.empty()) Invalid("expected inputs, found none");
  const auto rank = [](Tensor x) { return std::pair(IsFloat(x.type()), SizeOf(x.type())); };
  const DType type = std::ranges::max(operands, {}, rank).type();
  for (Tensor& operand : operands) operand = operand.Cast(type);
  return operands;
}

// `formula` takes the inputs' real values.
template <class Formula>
void OutputOfReals(Node& node, const ElementType& type, const Formula& formula) {
  Variables inputs = node.inputs();
  const Layout layout = ShareLayout(inputs);
  Tensors reals;
  for (const Variable& input : inputs) reals.push_back(input.Real());
  node.Output(Variable::FromReal(formula(reals), type).InLayout(layout));
}

void Elemwise(Node& node) {
  const fb::Mode mode = node.Parameters<fb::Elemwise>().mode();
  const ElementType type = node.Input(0).type();
  const bool exact = IsExact(mode) || (mode == Mod && !IsFloat(type.storage));
  if (Variables inputs = node.inputs(); exact && ShareSizes(inputs)) {
    Tensors sizes;
    for (const Variable& input : inputs) sizes.push_back(input.Elements());
    return node.Output({ApplyMode(mode, sizes).Cast(DType::kInt64), type});
  }
  OutputOfReals(node, type, [&](const Tensors& x) { return ApplyMode(mode, OfOneType(x)); });
}

// x / 2^shift as int64, with halves away from zero.
Tensor ShiftRounding(Tensor x, Tensor shift) {
  const Tensor wide = x.Cast(DType::kInt64);
  const Tensor unit = Apply(Opcode::kShiftLeft, 1, shift.Cast(DType::kInt64));
  return (wide + Apply(Opcode::kSign, wide) * (unit / 2)) / unit;
}

Tensor FixedPoint(uint32_t mode, const Tensors& x) {
  const bool rescales = mode == kRescaleInt16 || mode == kRescaleInt32;
  const size_t count = rescales ? 6 : mode <= kMulAddToInt8 ? 3 : 2;
  if (x.size() != count) Invalid("expected %zu inputs, found %zu", count, x.size());
  if (rescales) {
    const Tensor scaled = ShiftRounding(ApplyMode(RoundedHighHalf, {x[0] + x[1], x[2]}), x[3]);
    return Clamp(scaled, x[4].Cast(DType::kInt64), x[5].Cast(DType::kInt64));
  }
  if (mode == kMulAddToInt32) return ApplyMode(MulAdd3, OfOneType(x));
  if (mode == kShiftToInt16) return Clamp(ShiftRounding(x[0], x[1]), INT16_MIN, INT16_MAX);
  return Clamp(mode == kShiftToInt8 ? ShiftRounding(x[0], x[1])
                                    : RoundAway(ApplyMode(MulAdd3, OfOneType(x))),
               INT8_MIN, INT8_MAX);
}

void ElemwiseMultiType(Node& node) {
  const uint32_t mode = node.Parameters<fb::ElemwiseMultiType>().mode();
  if (mode >= kFirstCommonMode + std::size(kCommonModes)) {
    Unsupported("expected a supported mode, found mode %u", mode);
  }
  if (!node.source().output_type) Invalid("expected the result's type, found none");
  OutputOfReals(node, *node.source().output_type, [&](const Tensors& x) {
    if (mode < kFirstCommonMode) return FixedPoint(mode, x);
    return ApplyMode(kCommonModes[mode - kFirstCommonMode], OfOneType(x));
  });
}

// MegEngine's optimizer writes roots and reciprocals so.
void PowC(Node& node) {
  const float exponent = node.Parameters<fb::PowC>().exponent();
  OutputOfReals(node, node.Input(0).type(), [&](const Tensors& x) {
    if (exponent == 2) return x[0] * x[0];
    if (exponent == -1) return 1 / x[0];
    if (exponent == 0.5f) return Apply(Opcode::kSqrt, x[0]);
    if (exponent == -0.5f) return 1 / Apply(Opcode::kSqrt, x[0]);
    return Apply(Opcode::kPow, x[0], exponent);
  });
}

void TypeCvt(Node& node) {
  const ElementType type = ReadType(&node.Parameters<fb::Type>());
  const Variable& x = node.Input(0);
  if (type == x.type()) return node.Output(x);
  if (x.holds_sizes() && (type == ElementType{DType::kInt32} || type == ElementType())) {
    return node.Output({x.Elements(), type});
  }
  OutputOfReals(node, type, [](const Tensors& reals) { return reals[0]; });
}

constexpr Operator kElementwiseOperators[] = {
    {"Elemwise", 0, Elemwise},
    {"ElemwiseMultiType", 1, ElemwiseMultiType},
    {"PowC", 0, PowC},
    {"TypeCvt", 2, TypeCvt},
};

}  // namespace

Operators ElementwiseOperators() { return kElementwiseOperators; }

}  // namespace tiercel::mge
