#include "dnn/cpu/testing/integer_cases.h"

#include <cmath>
#include <string>
#include <utility>

#include "dnn/testing/catalogue.h"

namespace tiercel::cpu {
namespace {

using check::Cases;
using check::Floats;
using check::Sliding;
using check::Spec;
using check::Typed;
using enum DType;
using enum Opcode;

constexpr Precision kFp32 = Precision::kFp32;

Spec Bytes(DType type, const Dims& shape) {
  return type == kInt8 ? Typed(type, shape).Between(-128, 127) : Typed(type, shape).Between(0, 255);
}

// Builds a program together with the operands that it reads.
class Chain {
 public:
  // An epilogue starts from its sum, and a Map from its first operand.
  Chain(std::vector<Spec> inputs, bool is_epilogue)
      : inputs_(std::move(inputs)),
        skipped_(is_epilogue ? 1 : 0),
        value_(builder_.Input(0, is_epilogue ? kInt32 : inputs_[0].type)) {}

  int Operand(const Spec& spec) {
    inputs_.push_back(spec);
    return builder_.Input(static_cast<int>(inputs_.size()) - 1 - skipped_, spec.type);
  }
  int Number(double value, DType type = kFloat32) { return builder_.Constant(type, value); }
  int Product(int a, int b) { return builder_.Apply(kMul, a, b); }
  int Dequantized(int bytes, double zero = 3) {
    return builder_.Apply(kDequantize, bytes, Number(0.37), Number(zero));
  }

  void Then(Opcode opcode, int other = 0) { value_ = builder_.Apply(opcode, value_, other); }
  void Cast(DType type) { value_ = builder_.Cast(value_, type); }
  void Dequantize() { value_ = Dequantized(value_, -3); }
  void Quantize(DType type, Opcode scaling, int scale) {
    if (scaling == kMul) Then(kMul, std::exchange(scale, Number(1)));
    value_ = builder_.Quantize(value_, scale, Number(type == kInt8 ? -7 : 120), type);
  }

  int value() const { return value_; }
  ScalarProgram program() const { return builder_.program(); }
  const std::vector<Spec>& inputs() const { return inputs_; }

 private:
  ProgramBuilder builder_;
  std::vector<Spec> inputs_;
  int skipped_;
  int value_;
};

enum class Form : uint8_t {
  kBare,
  kOffset,
  kDynamic,
  kQuantized,
  kResidual,
  kProjection,
  kUnusual
};
constexpr Form kForms[] = {Form::kBare,     Form::kOffset,     Form::kDynamic, Form::kQuantized,
                           Form::kResidual, Form::kProjection, Form::kUnusual};

void BuildEpilogue(Chain& chain, Form form, const Dims& y, int64_t k_size) {
  const Spec offsets = Typed(kInt32, {y.back()}).Between(-20'000, 20'000);
  if (form == Form::kUnusual) chain.Then(kAdd, chain.value());
  chain.Then(kSub, chain.Operand(offsets.Constant()));
  if (form == Form::kOffset) return chain.Then(kAdd, chain.Number(77, kInt32));
  if (form == Form::kDynamic) {
    Dims rows = y;
    rows.back() = 1;
    const int row_sums = chain.Operand(Typed(kInt32, rows).Between(-50, 50));
    chain.Then(kSub, chain.Product(row_sums, chain.Operand(offsets)));
  }
  chain.Cast(kFloat32);
  // Spreads the results over the 8-bit range, and a little beyond.
  const double scale = 0.01 / std::sqrt(k_size);
  chain.Then(kMul, chain.Operand(Floats({y.back()}).Between(scale / 2, scale)));
  chain.Then(kAdd, chain.Operand(Floats({y.back()})));
  if (form == Form::kDynamic) return chain.Then(kAdd, chain.Operand(Floats(y)));
  if (form == Form::kProjection) {
    chain.Quantize(kUint8, kDiv, chain.Number(0.8));
    chain.Dequantize();
    chain.Then(kAdd, chain.Operand(Floats({y.back()})));
    chain.Then(kAdd, chain.Dequantized(chain.Operand(Bytes(kInt8, {y.back()}))));
    chain.Then(kMin, chain.Number(70));
    chain.Quantize(kInt8, kDiv, chain.Number(0.7));
    chain.Dequantize();
    if (k_size % 2 == 0) chain.Then(kAbs);
    return;
  }
  if (form == Form::kResidual) {
    chain.Quantize(kInt8, kMul, chain.Number(1.1));
    chain.Dequantize();
    chain.Then(kAdd, chain.Dequantized(chain.Operand(Bytes(kUint8, y))));
    chain.Then(kMax, chain.Number(0));
  }
  chain.Quantize(kUint8, kDiv, chain.Operand(Floats({}).Between(0.6, 0.9)));
}

void AddGemm(Cases& cases, Op op, const Spec& a, const Spec& b, const Dims& y, int64_t k_size,
             Form form) {
  Chain chain({a, b}, true);
  if (form != Form::kBare) {
    BuildEpilogue(chain, form, y, k_size);
    *EpilogueOf(op) = chain.program();
  }
  cases.emplace_back(std::string(NameOf(a.type)) + DimsText(a.shape).c_str() + " by " +
                         DimsText(b.shape).c_str() + ", form " +
                         std::to_string(static_cast<int>(form)),
                     kFp32, op, chain.inputs());
}

void AddMatMuls(Cases& cases) {
  const auto add = [&](int64_t rows, int64_t k_size, int64_t columns) {
    AddGemm(cases, MatMulOp(), Bytes(rows % 2 == 0 ? kInt8 : kUint8, {rows, k_size}),
            Bytes(kInt8, {k_size, columns}).Constant(), {rows, columns}, k_size,
            kForms[cases.size() % std::size(kForms)]);
  };
  for (int64_t rows = 1; rows <= 7; ++rows) {
    for (const int64_t columns : {1, 8, 12, 29, 48, 64, 85})
      add(rows, 3 * rows + columns % 5, columns);
  }
  for (const Dims& size : {Dims{301, 24, 35}, {14, 1701, 40}, {1, 130, 700}, {50, 35, 300}}) {
    add(size[0], size[1], size[2]);
  }
  AddGemm(cases, MatMulOp(), Bytes(kUint8, {3, 1, 10, 33}).Within({3, 1, 10, 40}),
          Bytes(kInt8, {2, 33, 21}).Ordered({0, 2, 1}), {3, 2, 10, 21}, 33, Form::kResidual);
  // Terms that crowd around one value, with outliers on both sides.
  for (const double middle : {0, 100, 128, 193, 250}) {
    std::vector<double> terms(211);
    for (size_t i = 0; i < terms.size(); ++i) terms[i] = middle + static_cast<double>(i % 5);
    terms[40] = terms[41] = terms[42] = terms[150] = 255;
    terms[43] = terms[98] = terms[99] = 0;
    for (const Spec& b : {Bytes(kInt8, {91, 25}), Typed(kInt8, {91, 25}).Values({-128})}) {
      AddGemm(cases, MatMulOp(), Typed(kUint8, {131, 91}).Values(terms), b, {131, 25}, 91,
              Form::kBare);
    }
  }
  // Pairs of these products overflow 16 bits.
  for (const double weight : {-128, 127}) {
    const Spec b = Typed(kInt8, {70, 9}).Values({weight});
    for (const Spec& a :
         {Typed(kUint8, {2, 70}).Values({255}), Typed(kInt8, {2, 70}).Values({-128})}) {
      AddGemm(cases, MatMulOp(), a, b, {2, 9}, 70, Form::kBare);
    }
  }
}

void AddConvs(Cases& cases) {
  // Channels, filters, groups, kernel, stride, dilation.
  for (const Dims& conv : {Dims{3, 20, 1, 7, 2, 1},
                           {19, 21, 1, 3, 1, 1},
                           {12, 10, 2, 3, 1, 2},
                           {24, 36, 1, 1, 1, 1},
                           {18, 9, 1, 1, 2, 1},
                           {35, 35, 35, 3, 1, 1},
                           {200, 200, 200, 3, 2, 1},
                           {9, 9, 9, 5, 1, 2},
                           {17, 17, 17, 5, 1, 1},
                           {32, 32, 32, 5, 2, 1}}) {
    for (const DType type : {kUint8, kInt8, kUint8}) {
      const int64_t kernel = conv[3];
      const int64_t stride = conv[4];
      const ConvOp op = {.window = Sliding(stride, kernel / 2 * conv[5], conv[5]),
                         .groups = conv[2],
                         .pad_value = type == kInt8 ? -101 : 201};
      const Spec w = Bytes(kInt8, {conv[1], kernel, kernel, conv[0] / conv[2]}).Constant();
      AddGemm(cases, op, Bytes(type, {2, 7, 23, conv[0]}), w,
              {2, 6 / stride + 1, 22 / stride + 1, conv[1]}, ElementCount(w.shape) / conv[1],
              kForms[cases.size() % std::size(kForms)]);
    }
  }
  for (const int64_t groups : {1, 64}) {
    AddGemm(cases, ConvOp{.window = Sliding(1, 1), .groups = groups},
            Bytes(kUint8, {1, 24, 24, 64}), Bytes(kInt8, {64, 3, 3, 64 / groups}).Constant(),
            {1, 24, 24, 64}, 576 / groups, Form::kQuantized);
    cases.back() = cases.back().Into(Bytes(kUint8, {1, 24, 24, 64}).Within({1, 24, 24, 80}));
  }
  AddGemm(cases, ConvOp{.window = Sliding(1, 1, 1, 3), .pad_value = 9},
          Bytes(kUint8, {1, 3, 4, 5, 6}).Within({1, 3, 4, 5, 8}), Bytes(kInt8, {7, 3, 3, 3, 6}),
          {1, 3, 4, 5, 7}, 162, Form::kQuantized);
}

void AddWinogradConvs(Cases& cases) {
  const auto add = [&](const Spec& x, const Spec& w, int64_t pad, Form form) {
    const ConvOp op = {.window = Sliding(1, pad), .pad_value = x.type == kInt8 ? -101 : 201};
    AddGemm(cases, op, x, w.Constant(),
            {x.shape[0], x.shape[1] + 2 * pad - 2, x.shape[2] + 2 * pad - 2, w.shape[0]},
            9 * x.shape[3], form);
  };
  add(Bytes(kUint8, {1, 7, 7, 128}), Bytes(kInt8, {64, 3, 3, 128}), 1, Form::kProjection);
  add(Bytes(kInt8, {1, 9, 10, 96}).Within({1, 9, 10, 99}), Bytes(kInt8, {32, 3, 3, 96}), 0,
      Form::kUnusual);
  add(Bytes(kInt8, {2, 14, 15, 128}), Bytes(kInt8, {64, 3, 3, 128}), 1, Form::kResidual);
  add(Bytes(kUint8, {3, 11, 15, 32}), Bytes(kInt8, {32, 3, 3, 32}), 1, Form::kResidual);
  // The largest sums that it may take, and then larger ones.
  for (const double weight : {-113, -114}) {
    add(Typed(kUint8, {1, 6, 18, 256}).Values({0}), Typed(kInt8, {32, 3, 3, 256}).Values({weight}),
        0, Form::kBare);
  }
}

void AddMapsAndPools(Cases& cases) {
  const auto add = [&](const char* name, const Chain& chain) {
    cases.emplace_back(name, kFp32, MapOp{chain.program()}, chain.inputs());
  };
  for (const DType type : {kUint8, kInt8}) {
    Chain edges({Floats({43}).Values({0.25, 0.75, -0.25, 1.25, NAN, INFINITY, -1e20, 63.7})},
                false);
    edges.Quantize(type, kDiv, edges.Number(0.5));
    add("quantize ties and extremes", edges);

    Chain sum({Bytes(type, {37, 301}).Ordered({1, 0})}, false);
    sum.Dequantize();
    sum.Then(kAdd, sum.Dequantized(sum.Operand(Bytes(type, {301}))));
    sum.Quantize(type, kMul, sum.Operand(Floats({1}).Between(1, 2)));
    add("quantized sum", sum);
    sum.Then(kXor, sum.Number(5, type));
    sum.Dequantize();
    add("bytes in arithmetic", sum);

    cases.emplace_back("pool of bytes", kFp32, PoolOp{Sliding(2, 1), PoolKind::kMax, {3, 3}},
                       std::vector{Bytes(type, {2, 30, 31, 35})});
  }
}

}  // namespace

Cases IntegerCases() {
  Cases cases;
  for (const auto add : {AddMatMuls, AddConvs, AddWinogradConvs, AddMapsAndPools}) add(cases);
  return cases;
}

}  // namespace tiercel::cpu
