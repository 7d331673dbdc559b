#include "dnn/cuda/hopper/integer_cases.h"

#include <string>
#include <vector>

#include "dnn/testing/catalogue.h"

namespace tiercel::cuda::hopper {
namespace {

using check::Floats;
using check::Spec;
using check::Typed;
using enum DType;
using enum Opcode;

double Least(DType type) { return type == kInt8 ? -128 : 0; }
Spec Bytes(DType type, const Dims& shape) {
  return Typed(type, shape).Between(Least(type), Least(type) + 255);
}

// `rows` is the output's shape, if there is a residual.
check::Case WithEnding(Precision precision, Op op, std::vector<Spec> inputs, const Dims& rows,
                       Ending ending) {
  ProgramBuilder p;
  const auto operand = [&](const Spec& spec) {
    inputs.push_back(spec);
    return p.Input(static_cast<int>(inputs.size()) - 2, spec.type);
  };
  const auto with = [&](int x, Opcode opcode, double number) {
    return p.Apply(opcode, x, p.Constant(kFloat32, number));
  };
  const auto quantize = [&](int x, DType type, double scale, double zero) {
    x = with(p.Apply(kRound, with(x, kDiv, scale)), kAdd, zero);
    return p.Cast(with(with(x, kMax, Least(type)), kMin, Least(type) + 255), type);
  };
  const auto dequantize = [&](int x, double scale, double zero) {
    return with(with(p.Cast(x, kFloat32), kSub, zero), kMul, scale);
  };
  const int64_t columns = rows.back();
  int x = p.Input(0, kInt32);
  if (ending != Ending::kSums) {
    x = p.Apply(kSub, x, operand(Typed(kInt32, {columns}).Between(-9999, 9999).Constant()));
    x = p.Cast(x, kFloat32);
    x = p.Apply(kMul, x, operand(Floats({columns}).Values({0x1p-12, 0x1p-11, 0x1p-13}).Constant()));
    x = p.Apply(kAdd, x, operand(Floats({columns}).Values({1, -2.5, 0, 7, 0.25}).Constant()));
  }
  if (ending == Ending::kGelu) x = p.Apply(kGelu, x);
  if (ending == Ending::kFloatResidual) x = p.Apply(kAdd, x, operand(Floats(rows)));
  if (ending == Ending::kSignedResidual || ending == Ending::kUnsignedResidual) {
    const DType type = ending == Ending::kSignedResidual ? kInt8 : kUint8;
    x = dequantize(quantize(x, kInt8, 0.5, -7), 0.5, -7);
    x = p.Apply(kAdd, dequantize(operand(Bytes(type, rows)), 0.375, 3), x);
    quantize(with(x, kMax, 0), type, 0.5, 11);
  }
  if (ending == Ending::kBytes) quantize(with(x, kMax, -20), kUint8, 0.25, 121);
  if (ending != Ending::kSums) *EpilogueOf(op) = p.program();
  return {std::string(NameOf(inputs[0].type)) + DimsText(inputs[0].shape).c_str() + ", ending " +
              std::to_string(static_cast<int>(ending)),
          precision, op, inputs};
}

}  // namespace

check::Case IntegerProduct(Precision precision, DType type, const Dims& x, int64_t columns,
                           Ending ending) {
  return WithEnding(precision, MatMulOp(),
                    {Bytes(type, x), Bytes(kInt8, {x[1], columns}).Constant()}, {x[0], columns},
                    ending);
}

check::Case IntegerConv(DType type, const Dims& x, int64_t filters, int64_t kernel, int64_t stride,
                        int64_t padding) {
  ConvOp op;
  op.window = check::Sliding(stride, kernel / 2);
  op.pad_value = padding;
  return WithEnding(Precision::kFp32, op,
                    {Bytes(type, x), Bytes(kInt8, {filters, kernel, kernel, x[3]}).Constant()},
                    {filters}, Ending::kBytes);
}

}  // namespace tiercel::cuda::hopper
