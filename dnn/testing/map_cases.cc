#include <cmath>
#include <string>

#include "dnn/testing/catalogue.h"

namespace tiercel::check {
namespace {

using enum DType;
using enum Opcode;

constexpr Opcode kOpcodes[] = {
#define TIERCEL_LIST_OPCODE(name, number, operands, operand_class) k##name,
    TIERCEL_OPCODES(TIERCEL_LIST_OPCODE)
#undef TIERCEL_LIST_OPCODE
};

// One instruction on as many of the inputs as it takes.
Case Single(const std::string& remark, Precision precision, Opcode opcode,
            std::vector<Spec> inputs) {
  inputs.resize(OperandCount(opcode));
  ProgramBuilder p;
  for (const Spec& input : inputs) p.Input(p.size(), input.type);
  p.Apply(opcode, 0, inputs.size() > 1 ? 1 : 0, inputs.size() > 2 ? 2 : 0);
  return {NameOf(opcode) + (" " + remark), precision, MapOp{p.program()}, std::move(inputs)};
}

Case Converted(const std::string& name, Precision precision, const Spec& x, DType type) {
  ProgramBuilder p;
  p.Input(0, x.type);
  if (type != x.type) p.Cast(0, type);
  return {name, precision, MapOp{p.program()}, {x}};
}

bool IsValid(const Case& single) {
  std::vector<DType> types;
  for (const Spec& input : single.steps[0].inputs) types.push_back(input.type);
  return VerifyProgram(std::get<MapOp>(single.steps[0].op()).program, types).ok();
}

void AddOpcodeCases(Precision precision, Opcode opcode, Cases& cases) {
  const auto add = [&](const char* remark, const Spec& a, const Spec& b) {
    const Case single = Single(remark, precision, opcode, {a, b});
    if (IsValid(single)) cases.push_back(single);
  };
  add("float32", Floats({203}).Between(-4, 4), Floats({203}).Between(-4, 4));
  // The lengths are coprime, so every pair occurs.
  const Spec edges = Floats({13 * 7});
  add("float32 edges",
      edges.Values({0, -0.0, 1, -1, 0.5, 2.5, -1.5, 1e-3, 60, -60, INFINITY, -INFINITY, NAN}),
      edges.Values({0, 1, -2, 3, 0.5, INFINITY, NAN}));
  if (precision != Precision::kFp32) return;
  for (const DType type : {kInt64, kInt32, kUint8, kBool}) {
    const Spec list = Typed(type, {70});
    add(NameOf(type), list, list.Values({0, 1, -1, 2, -3, 7, 64}));
  }
}

// With one scale and zero point, and with one of each for every column.
void AddQuantizationCases(Precision precision, DType type, Cases& cases) {
  const Spec real = Floats({13, 7}).Values(
      {0, 0.25, 0.75, -0.25, 1.25, -31.25, 63.5, 900, -900, INFINITY, -INFINITY, NAN, 17});
  const Spec quantized = Typed(type, {13, 7}).Values({0, 1, 7, 120, 28, 96});
  for (const Dims& shape : {Dims{}, Dims{7}}) {
    const Spec scale = Floats(shape).Values({0.5, 2, 0.125});
    const Spec zero = Floats(shape).Values({3, 0, 100, 8});
    for (const Spec& x : {real, quantized}) {
      ProgramBuilder p;
      for (int i = 0; i < 3; ++i) p.Input(i, i == 0 ? x.type : kFloat32);
      x.type == type ? p.Apply(kDequantize, 0, 1, 2) : p.Quantize(0, 1, 2, type);
      const std::string name = NameOf(p.program().back().opcode);
      cases.emplace_back(name + " " + NameOf(type) + " by " + DimsText(shape).c_str(), precision,
                         MapOp{p.program()}, std::vector{x, scale, zero});
    }
  }
}

}  // namespace

Cases OpcodeCases(Precision precision) {
  Cases cases;
  for (const Opcode opcode : kOpcodes) {
    if (opcode > kSelect && OperandCount(opcode) < 3) AddOpcodeCases(precision, opcode, cases);
  }
  for (const DType type : {kUint8, kInt8, kFloat8E4M3Fn})
    AddQuantizationCases(precision, type, cases);
  for (const DType type : {kFloat16, kBFloat16}) {
    ProgramBuilder p;
    const int x = p.Input(0, type);
    p.Cast(p.Apply(kSub, x, p.Constant(type, 0x1p-12)), kInt32);
    cases.emplace_back("a 16-bit difference that rounds to a whole number", precision,
                       MapOp{p.program()}, std::vector{Typed(type, {37}).Values({4, 9, 100})});
  }
  constexpr DType kTypes[] = {kFloat32, kFloat16, kBFloat16, kFloat64,
                              kInt64,   kInt32,   kUint8,    kBool};
  for (const DType from : kTypes) {
    for (const DType to : kTypes) {
      if (from != kFloat32 && to != kFloat32 && (from != kInt64 || IsFloat(to))) continue;
      cases.push_back(Converted(std::string(NameOf(from)) + " to " + NameOf(to), precision,
                                Typed(from, {37}).Values({0, 1, -1, 2.75, -2.75, 100, 300, 0.25}),
                                to));
    }
  }
  return cases;
}

Cases MapCases(Precision precision) {
  Cases cases;
  const auto subtract = [&](const char* remark, const Spec& a, const Spec& b,
                            const Spec& output = {}) {
    cases.push_back(Single(remark, precision, kSub, {a, b}).Into(output));
  };
  const Spec x = Floats({3, 17, 40});
  subtract("scalars", Floats({}), Floats({}));
  subtract("dense", x, x);
  subtract("long", Floats({70001}), Floats({70001}));
  subtract("by a scalar", x, Floats({}));
  subtract("by a constant scalar", Floats({1}).Constant(), x);
  subtract("by a row", x, Floats({40}).Constant());
  subtract("by a row from float16", x, Floats({40}).Constant(kFloat16));
  subtract("by a column", x, Floats({17, 1}));
  subtract("both ways", Floats({5, 1, 3, 1}), Floats({4, 1, 7}));
  subtract("rank 8", Floats({2, 1, 2, 1, 3, 1, 2, 1}), Floats({1, 3, 1, 2, 1, 2, 1, 3}));
  subtract("transposed", x.Ordered({0, 2, 1}), x);
  subtract("sliced", x.Within({3, 20, 48}), x.Within({3, 17, 43}).Aligned(4));
  subtract("reversed", x.Strided({680, -40, -1}).Aligned(4), x.Strided({1360, 80, 2}));
  subtract("into gaps", x, x, x.Within({3, 17, 64}));
  subtract("into misaligned gaps", x, x, x.Within({3, 18, 41}).Aligned(4));
  subtract("from float32", x.StoredAs(kFloat32), x);
  subtract("into float32", x, x, x.StoredAs(kFloat32));
  for (const DType type : {kFloat16, kBFloat16, kFloat64, kInt64, kInt16}) {
    subtract(NameOf(type), Typed(type, {5, 9}), Typed(type, {9}));
  }
  cases.push_back(Single("by a mask", precision, kSelect,
                         {Typed(kBool, {3, 1, 40}), x, Floats({}).Constant()}));

  for (const DType type : {kFloat32, kFloat16, kInt64, kUint8}) {
    const Spec image = Typed(type, {2, 33, 5, 19});
    const std::string name = std::string("copy of ") + NameOf(type);
    cases.push_back(Converted(name + " to last", precision, image.Ordered({0, 3, 1, 2}), type));
    cases.push_back(Converted(name + " to first", precision, image.Ordered({0, 2, 3, 1}), type));
    cases.push_back(Converted(name + " of heads", precision, image.Ordered({0, 2, 1, 3}), type));
    cases.push_back(Converted(name + " into a part", precision, image, type)
                        .Into(image.Within({2, 33, 5, 30}).Aligned(8)));
  }
  cases.push_back(
      Converted("narrowing", precision, x.StoredAs(kFloat32), kFloat32).Into(x.StoredAs(kFloat16)));
  cases.push_back(
      Converted("widening", precision, x.StoredAs(kFloat16), kFloat32).Into(x.StoredAs(kFloat32)));

  ProgramBuilder mask;
  const int kept = mask.Cast(mask.Input(0, kInt64), kFloat32);
  const int hidden = mask.Apply(kSub, mask.Constant(kFloat32, 1), kept);
  mask.Apply(kMul, hidden, mask.Constant(kFloat32, -10000));
  cases.push_back(
      {"mask", precision, MapOp{mask.program()}, {Typed(kInt64, {3, 50}).Between(0, 1)}});

  ProgramBuilder chain;
  int total = chain.Input(0, kFloat32);
  for (int i = 1; i < kMaxProgramInputs; ++i) {
    const int input = chain.Input(i, kFloat32);
    total = chain.Apply(kAdd, chain.Apply(kMul, chain.Apply(kTanh, total), input), input);
  }
  cases.push_back(
      {"most inputs", precision, MapOp{chain.program()}, std::vector<Spec>(kMaxProgramInputs, x)});
  return cases;
}

}  // namespace tiercel::check
