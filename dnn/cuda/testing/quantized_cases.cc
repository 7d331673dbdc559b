#include "dnn/cuda/testing/quantized_cases.h"

#include <random>
#include <string>

#include "dnn/testing/catalogue.h"

namespace tiercel::cuda {
namespace {

using check::Floats;
using check::Spec;
using check::Typed;
using enum DType;
using enum Opcode;

Spec Weights(DType type, const Dims& shape) {
  return Bytes(IsFloat(type) ? type : kInt8, shape).Constant();
}

int With(ProgramBuilder& p, int x, Opcode opcode, double number) {
  return p.Apply(opcode, x, p.Constant(kFloat32, number));
}

// `rows` is the output's shape, if there is a residual.
check::Case WithEpilogueForm(Precision precision, Op op, std::vector<Spec> inputs, const Dims& rows,
                             EpilogueForm form) {
  const DType type = inputs[0].type;
  const bool integers = !IsFloat(type);
  ProgramBuilder p;
  const auto operand = [&](const Spec& spec) {
    inputs.push_back(spec);
    return p.Input(static_cast<int>(inputs.size()) - 2, spec.type);
  };
  const auto dequantize = [&](int x, double scale, double zero) {
    return p.Apply(kDequantize, x, p.Constant(kFloat32, scale), p.Constant(kFloat32, zero));
  };
  const int64_t columns = rows.back();
  int x = p.Input(0, AccumulatorType(type));
  if (form != EpilogueForm::kAccumulators) {
    if (integers)
      x = p.Cast(
          p.Apply(kSub, x, operand(Typed(kInt32, {columns}).Between(-9999, 9999).Constant())),
          kFloat32);
    const double unit = integers ? 0x1p-12 : 1;
    x = p.Apply(kMul, x, operand(Floats({columns}).Values({unit, 2 * unit, unit / 2}).Constant()));
    x = p.Apply(kAdd, x, operand(Floats({columns}).Values({1, -2.5, 0, 7, 0.25}).Constant()));
  }
  if (form == EpilogueForm::kGelu) x = p.Apply(kGelu, x);
  if (form == EpilogueForm::kFloatResidual) x = p.Apply(kAdd, x, operand(Floats(rows)));
  if (form == EpilogueForm::kBytes)
    Quantize(p, With(p, x, kMax, -20), integers ? kUint8 : type, 0.25, 121);
  if (form == EpilogueForm::kCenteredBytes) Quantize(p, x, type, 0.125, 0);
  if (form == EpilogueForm::kActivatedBytes) {
    // Of values so large, GELU is a ReLU.
    Quantize(p, p.Apply(kGelu, With(p, x, kMul, 0x1p20)), type, 0x1p18, 0);
  }
  if (form >= EpilogueForm::kSignedResidual) {
    const DType stored = form == EpilogueForm::kSignedResidual ? kInt8 : kUint8;
    const bool rounds = form != EpilogueForm::kUnroundedResidual;
    if (rounds) x = dequantize(Quantize(p, x, kInt8, 0.5, -7), 0.5, -7);
    x = p.Apply(kAdd, dequantize(operand(Bytes(stored, rows)), 0.375, 3), x);
    Quantize(p, With(p, x, kMax, 0), stored, 0.5, rounds ? 11 : 0);
  }
  if (form != EpilogueForm::kAccumulators) *EpilogueOf(op) = p.program();
  return {std::string(NameOf(type)) + DimsText(inputs[0].shape).c_str() + ", form " +
              std::to_string(static_cast<int>(form)),
          precision, op, inputs};
}

}  // namespace

Spec Bytes(DType type, const Dims& shape) {
  if (!IsFloat(type))
    return Typed(type, shape).Between(LowestQuantized(type), HighestQuantized(type));
  std::minstd_rand random(shape.back());
  std::vector<double> cycle(10007);
  for (double& value : cycle) value = static_cast<double>(random() % 9) / 2 - 2;
  return Typed(type, shape).Values(cycle);
}

int Quantize(ProgramBuilder& p, int x, DType type, double scale, double zero) {
  return p.Quantize(x, p.Constant(kFloat32, scale), p.Constant(kFloat32, IsFloat(type) ? 0 : zero),
                    type);
}

check::Case QuantizedGemm(Precision precision, DType type, const Dims& x, int64_t columns,
                          EpilogueForm form) {
  return WithEpilogueForm(precision, MatMulOp(), {Bytes(type, x), Weights(type, {x[1], columns})},
                          {x[0], columns}, form);
}

check::Case QuantizedConv(DType type, const Dims& x, int64_t filters, int64_t kernel,
                          int64_t stride, int64_t padding, EpilogueForm form) {
  ConvOp op;
  op.window = check::Sliding(stride, kernel / 2);
  op.pad_value = padding;
  return WithEpilogueForm(Precision::kFp16, op,
                          {Bytes(type, x), Weights(type, {filters, kernel, kernel, x[3]})},
                          {filters}, form);
}

check::Case ThenQuantize(GroupKind kind, const check::Step& first, DType type) {
  ProgramBuilder p;
  Quantize(p, p.Input(0, DType::kFloat32), type, IsFloat(type) ? 0x1p-7 : 0x1p-5,
           type == DType::kUint8 ? 101 : 0);
  return {NameOf(type), Precision::kFp16, kind, {first, check::Step(MapOp{p.program()}, {})}};
}

}  // namespace tiercel::cuda
