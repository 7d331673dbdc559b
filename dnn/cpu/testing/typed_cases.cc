#include "dnn/cpu/testing/typed_cases.h"

#include <cmath>
#include <string>

#include "dnn/testing/catalogue.h"

namespace tiercel::cpu {
namespace {

using check::Cases;
using check::Floats;
using check::List;
using check::Spec;
using check::Typed;
using enum DType;
using enum Opcode;

constexpr DType kNumbers[] = {kFloat32, kFloat64, kInt8,   kUint8, kInt16,
                              kUint16,  kInt32,   kUint32, kInt64, kUint64};
constexpr DType kOthers[] = {kBool, kFloat16, kBFloat16};
constexpr Opcode kOpcodes[] = {
#define TIERCEL_LIST_OPCODE(name, number, operands, operand_class) k##name,
    TIERCEL_OPCODES(TIERCEL_LIST_OPCODE)
#undef TIERCEL_LIST_OPCODE
};

void Add(Cases& cases, const std::string& remark, const Op& op, std::vector<Spec> inputs) {
  const std::string name =
      remark + " of " + NameOf(inputs[0].type) + DimsText(inputs[0].shape).c_str();
  cases.emplace_back(name, Precision::kFp32, op, std::move(inputs));
}

// If the instruction takes those types.
void AddInstruction(Cases& cases, Opcode opcode, std::vector<Spec> inputs) {
  inputs.resize(OperandCount(opcode));
  ProgramBuilder p;
  std::vector<DType> types;
  for (const Spec& input : inputs) p.Input(p.size(), types.emplace_back(input.type));
  p.Apply(opcode, 0, inputs.size() > 1 ? 1 : 0, inputs.size() > 2 ? 2 : 0);
  if (VerifyProgram(p.program(), types).ok())
    Add(cases, NameOf(opcode), MapOp{p.program()}, inputs);
}

// There are 19 of either kind, which is coprime to the lengths of the other lists.
std::vector<double> EdgesOf(DType type) {
  if (IsFloat(type)) {
    return {0,  -0.0, 1,   -1,  0.5,  -0.999, 2.5,   -3,       1e-3,     1e-20,
            89, -89,  300, 1e5, -3e9, 1e30,   -1e30, INFINITY, -INFINITY};
  }
  const double top = std::ldexp(1, static_cast<int>(8 * SizeOf(type)) - 1);
  return {0, 1, -1, 2, -2, 3, 7, -7, 8, 15, 31, 32, 63, 64, 100, -100, -top, top / 2, top * 0.99};
}

void AddInstructions(Cases& cases) {
  for (const DType type : kNumbers) {
    const Spec edges = Typed(type, {19 * 11}).Values(EdgesOf(type));
    const Spec others = edges.Values({0, 1, -1, 2, -2, 3, 7, 8, 32, 64, -100});
    const Spec with_nan = edges.Values({NAN, 1, -1, 0.5, -0.5, INFINITY, -INFINITY, 0, 1.5, -7, 2});
    for (const Opcode opcode : kOpcodes) {
      if (opcode <= kSelect || OperandCount(opcode) > 2) continue;
      AddInstruction(cases, opcode, {edges, others});
      if (!IsFloat(type)) continue;
      AddInstruction(cases, opcode, {with_nan, edges});
      if (OperandCount(opcode) == 2) AddInstruction(cases, opcode, {edges, with_nan});
      for (const double most : {1e-5, 1.0, 12.0}) {
        const Spec x = Typed(type, {301}).Between(-most, most);
        AddInstruction(cases, opcode, {x, x});
      }
    }
    AddInstruction(cases, kSelect, {Typed(kBool, edges.shape), edges, others});
    for (const double exponent : {2, 3}) {
      ProgramBuilder p;
      const int x = p.Apply(kAdd, p.Input(0, type), p.Constant(type, 1));
      p.Apply(kPow, x, p.Constant(type, exponent));
      Add(cases, "a constant power", MapOp{p.program()}, {edges});
    }
  }
  const Spec extremes =
      Typed(kFloat64, {77})
          .Values({5e-324, 1e-310, 1.7e308, 709.7, 710, -708, -746, 1 + 1e-12, 19.9});
  for (const Opcode opcode : {kExp, kLog, kTanh, kSigmoid})
    AddInstruction(cases, opcode, {extremes});
}

void AddCasts(Cases& cases) {
  std::vector<DType> types(std::begin(kNumbers), std::end(kNumbers));
  types.insert(types.end(), std::begin(kOthers), std::end(kOthers));
  for (const DType from : types) {
    std::vector<double> edges = EdgesOf(from);
    if (IsFloat(from))
      edges.insert(edges.end(), {NAN, 0x1p31, 0x1p63, 0x1.8p63, 0x1p64, 65520, 6e-8});
    for (const DType to : types) {
      if (from == to) continue;
      ProgramBuilder p;
      p.Cast(p.Input(0, from), to);
      const Spec x = Typed(from, {3, 70});
      Add(cases, NameOf(to), MapOp{p.program()}, {x.Values(edges)});
      Add(cases, NameOf(to), MapOp{p.program()},
          {(IsFloat(from) ? x.Between(-999, 999) : x).Within({3, 75})});
    }
  }
}

void AddTranspositions(Cases& cases) {
  for (const DType type : {kUint8, kFloat16, kFloat32}) {
    ProgramBuilder copy;
    copy.Input(0, type);
    for (const Dims& shape : {Dims{37, 53}, Dims{3, 70}, Dims{70, 3}, Dims{2, 67}, Dims{67, 2},
                              Dims{70, 5}, Dims{7, 48}, Dims{20, 300}}) {
      Add(cases, "transposition", MapOp{copy.program()}, {Typed(type, shape).Ordered({1, 0})});
    }
    Add(cases, "depth to space", MapOp{copy.program()},
        {Typed(type, {3, 5, 2, 37, 2}).Ordered({1, 3, 0, 2, 4})});
    ProgramBuilder choice;
    for (int i = 0; i < 3; ++i) choice.Input(i, i == 0 ? kBool : type);
    choice.Apply(kSelect, 0, 1, 2);
    Add(cases, "repeated values", MapOp{choice.program()},
        {Typed(kBool, {5, 1}), Typed(type, {5, 71}), Typed(type, {})});
  }
}

// Each runs along its middle axis.
const Dims kLineShapes[] = {{3, 4200, 1}, {301, 3, 1}, {9, 17, 1},
                            {2, 131, 3},  {2, 5, 601}, {4, 1, 2}};

void AddFolds(Cases& cases) {
  for (const DType type : kNumbers) {
    for (const Dims& shape : kLineShapes) {
      const Spec x = Typed(type, shape);
      const Spec factors =
          IsFloat(type) ? x.Between(0.99, 1.01) : x.Values({1, 3, -5, 7, 1, 11, 9});
      const Spec spoilt =
          IsFloat(type) ? x.Values({1, 2, -0.0, 0, 2, NAN, -INFINITY}) : x.Between(0, 3);
      for (const ReduceKind kind : {ReduceKind::kSum, ReduceKind::kMax, ReduceKind::kMin}) {
        Add(cases, "reduction", ReduceOp{kind}, {x, List({1})});
        if (IsFloat(type)) Add(cases, "reduction with NaN", ReduceOp{kind}, {spoilt, List({1})});
      }
      Add(cases, "product", ReduceOp{ReduceKind::kProduct}, {factors, List({1})});
      if (IsFloat(type) || type == kInt64)
        Add(cases, "mean", ReduceOp{ReduceKind::kMean}, {x, List({1})});
      for (const bool flag : {false, true}) {
        Add(cases, "running sum", ScanOp{false, flag}, {x, List({-2})});
        Add(cases, "running product", ScanOp{true, flag}, {factors, List({1})});
        for (const int64_t k : {int64_t{1}, int64_t{3}, int64_t{17}, shape[1]}) {
          if (k > shape[1] || (SizeOf(type) == 2 && flag)) continue;
          Add(cases, "top " + std::to_string(k), TopKOp{1, flag}, {x, List({k})});
          Add(cases, "top with ties", TopKOp{1, flag}, {spoilt.Ordered({2, 0, 1}), List({k})});
        }
      }
    }
  }
  for (const bool smallest : {false, true}) {
    const Spec x = Floats({2, 140'000});
    for (const Spec& lines :
         {x, x.Ordered({1, 0}), x.Values({1, 2, 0, 2, 0}), x.Values({1, NAN})}) {
      Add(cases, "the best of a long line", TopKOp{1, smallest}, {lines, List({1})});
    }
  }
  for (const Dims& shape : kLineShapes) {
    Add(cases, "any", ReduceOp{ReduceKind::kMax}, {Typed(kBool, shape), List({1})});
    Add(cases, "all", ReduceOp{ReduceKind::kMin}, {Typed(kBool, shape), List({1})});
    for (const bool log : {false, true}) {
      Add(cases, "softmax", SoftmaxOp{1, log}, {Typed(kFloat64, shape).Between(-50, 50)});
      Add(cases, "masked softmax", SoftmaxOp{1, log},
          {Typed(kFloat64, shape).Values({-INFINITY, -INFINITY, -INFINITY, 2, 2, NAN, 1, 0})});
      Add(cases, "norm", NormOp{1, 1e-5f, log}, {Typed(kFloat64, shape)});
      Add(cases, "softmax", SoftmaxOp{1, log}, {Floats(shape).Between(-20, 20)});
      Add(cases, "masked softmax", SoftmaxOp{1, log},
          {Floats(shape).Values({-INFINITY, -INFINITY, -INFINITY, 2, 2, NAN, 1, 0, 30, 4, 5})});
    }
  }
}

void AddProducts(Cases& cases) {
  const check::Fused fused = {.scale = 0.5, .bias = true, .residual = true};
  for (const int64_t columns : {1, 3}) {
    for (const int64_t k_size : {3, 23, 70}) {
      cases.push_back(check::MatMulCase(Precision::kFp32,
                                        Floats({2, 301, k_size}).Within({2, 303, 77}),
                                        Floats({2, k_size, columns})));
      cases.push_back(check::MatMulCase(Precision::kFp32, Floats({601, k_size}),
                                        Floats({k_size, columns}).Constant(), fused));
    }
  }
  for (const DType type : {kFloat64, kInt32, kUint32, kInt64}) {
    const auto operand = [=](const Dims& shape) {
      return IsFloat(type) ? Typed(type, shape) : Typed(type, shape).Between(-2e9, 2e9);
    };
    for (const int64_t columns : {1, 3, 5, 19, 150}) {
      Add(cases, "product", MatMulOp(), {operand({70, 37}), operand({37, columns})});
    }
    Add(cases, "a long K", MatMulOp(), {operand({5, 33'000}), operand({33'000, 3})});
    Add(cases, "batch", MatMulOp(),
        {operand({3, 1, 5, 4}).Within({3, 1, 6, 7}), operand({2, 4, 6}).Ordered({0, 2, 1})});
  }
}

void AddIndexing(Cases& cases) {
  const auto indices = [](DType type, const Dims& shape) {
    return Typed(type, shape).Between(-5, 4);
  };
  for (const DType type : kNumbers) {
    const DType index = IsSignedInteger(type) ? kInt32 : kInt64;
    const Spec x = Typed(type, {6, 5});
    Add(cases, "gather", GatherOp{.axis = 1}, {x, indices(index, {300})});
    Add(cases, "gather tuples", GatherOp{GatherMode::kTuples}, {x, indices(index, {300, 2})});
    for (const Combine combine : {Combine::kAdd, Combine::kMul, Combine::kMax, Combine::kMin}) {
      Add(cases, "scatter elements", ScatterOp{false, 1, combine},
          {x, indices(index, {4, 9}), Typed(type, {4, 9})});
      for (const int64_t width : {3, 131}) {
        Add(cases, "scatter slices", ScatterOp{true, 0, combine},
            {Typed(type, {5, width}), indices(index, {9, 1}), Typed(type, {9, width})});
      }
    }
    Add(cases, "nonzero", NonZeroOp(), {Typed(type, {3, 4, 9}).Values({0, 1, 0, -0.0, 5})});
    Add(cases, "no zero", NonZeroOp(), {x.Values({1})});
  }
  const Spec table = Floats({9, 5});
  Add(cases, "the last row", GatherOp{GatherMode::kTuples},
      {table, Typed(kInt64, {2}).Values({8, 4})});
  Add(cases, "no such column", GatherOp{GatherMode::kTuples},
      {table, Typed(kInt64, {2}).Values({4, 5})});
  for (const DType type : {kFloat32, kInt64}) {
    const std::vector<double> keys = {-7, -2, 0, 0, 1, 3, 3, 3, 4, 8, 9};
    for (const int64_t count : {1, 2, 8, 11}) {
      Add(cases, "lookup", LookupOp(),
          {Typed(type, {37}).Values({-9, -7, -2, -0.0, 2, 3, 4, 9, 10}),
           Typed(type, {count}).Values(keys)});
    }
  }
  for (const PadFill fill : {PadFill::kConstant, PadFill::kReflect, PadFill::kWrap}) {
    Add(cases, "short lines", PadOp{fill},
        {Floats({2, 1500, 3}), Floats({}), List({1, 2, 0, 0, -3, 2})});
  }
}

void AddPools(Cases& cases) {
  using check::Sliding;
  for (const PoolKind kind : {PoolKind::kMax, PoolKind::kAverage}) {
    for (const int64_t channels : {1, 3, 40}) {
      for (const int64_t stride : {1, 2, 5}) {
        const bool counts = stride == 2;
        Add(cases, "signal", PoolOp{Sliding(stride, 2, 2, 1), kind, {4}, counts, counts},
            {Floats({2, 9000 / channels, channels})});
        Add(cases, "volume", PoolOp{Sliding(stride, 1, 1, 3), kind, {3, 2, 3}, counts, counts},
            {Floats({2, 5, 6, 11, channels})});
      }
    }
    Add(cases, "a window wider than the image", PoolOp{Sliding(1, 3), kind, {7, 7}},
        {Floats({1, 2, 3, 2})});
  }
}

void AddTransforms(Cases& cases) {
  for (const int64_t length : {1, 2, 32, 400, 61 * 3, 67, 2 * 257}) {
    for (const bool inverse : {false, true}) {
      Add(cases, "transform", DftOp{inverse}, {Floats({3, length, 2})});
      Add(cases, "real transform", DftOp{inverse},
          {Typed(kFloat64, {length, 2}).Values({1, 0, -3, 0, 0.5, 0})});
    }
  }
}

}  // namespace

Cases TypedCases() {
  Cases cases;
  for (const auto add : {AddInstructions, AddCasts, AddTranspositions, AddFolds, AddProducts,
                         AddIndexing, AddPools, AddTransforms}) {
    add(cases);
  }
  return cases;
}

}  // namespace tiercel::cpu
