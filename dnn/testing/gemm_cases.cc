#include <cmath>
#include <string>

#include "dnn/core/groups.h"
#include "dnn/core/shape_inference.h"
#include "dnn/testing/catalogue.h"

namespace tiercel::check {
namespace {

using enum DType;

constexpr Fused kBias = {.bias = true};
constexpr Fused kBiasRelu6 = {.bias = true, .activation = Activation::kClamp, .high = 6};
constexpr Fused kEpilogues[] = {
    kBias,
    kBiasRelu6,
    {.scale = 0.125},
    {.residual = true},
    {.bias = true, .activation = Activation::kClamp},
    {.scale = 0.5, .bias = true, .residual = true},
    {.bias = true, .residual = true, .activation = Activation::kClamp},
    {1, true, true, true, Activation::kClamp},
    {.bias = true, .activation = Activation::kGelu},
    {.bias = true, .activation = Activation::kGeluTanh},
    {.bias = true, .activation = Activation::kSilu},
    {.bias = true, .activation = Activation::kHardSwish},
    {.activation = Activation::kSigmoid},
    {.bias = true, .activation = Activation::kTanh},
};

int Activate(ProgramBuilder& p, int x, const Fused& fused) {
  if (fused.activation == Activation::kNone) return x;
  if (fused.activation == Activation::kClamp) {
    x = p.Apply(Opcode::kMax, x, p.Constant(kFloat32, 0));
    return std::isinf(fused.high) ? x : p.Apply(Opcode::kMin, x, p.Constant(kFloat32, fused.high));
  }
  constexpr Opcode kFromGelu[] = {Opcode::kGelu,      Opcode::kGeluTanh, Opcode::kSilu,
                                  Opcode::kHardSwish, Opcode::kSigmoid,  Opcode::kTanh};
  return p.Apply(
      kFromGelu[static_cast<int>(fused.activation) - static_cast<int>(Activation::kGelu)], x);
}

Dims OutputShape(Op op, const std::vector<Spec>& inputs) {
  *EpilogueOf(op) = {};
  const ShapeInput shapes[] = {{inputs[0].type, inputs[0].shape, {}},
                               {inputs[1].type, inputs[1].shape, {}}};
  const Result<InferredOutputs> outputs = InferOutputs(op, shapes);
  return outputs.ok() ? (*outputs)[0].shape : Dims{1};  // The checker reports the cause.
}

std::string Text(const Spec& spec) {
  std::string text = DimsText(spec.shape).c_str();
  if (!spec.strides.empty()) text += std::string(" strides ") + DimsText(spec.strides).c_str();
  return text + (spec.constant ? " constant" : "");
}

Case Named(Precision precision, const Step& step, const std::string& remark = "") {
  std::string name = Text(step.inputs[0]) + " by " + Text(step.inputs[1]) + remark;
  for (const Instruction& instruction : *EpilogueOf(step.op())) {
    if (OperandCount(instruction.opcode) > 0) name += std::string(" ") + NameOf(instruction.opcode);
  }
  return {name, precision, step.op(), step.inputs};
}

Step ConvStep(const Dims& x, int64_t filters, int64_t kernel, int64_t stride, int64_t groups,
              const Fused& fused) {
  const double bound = 2 / std::sqrt(kernel * kernel * std::max<int64_t>(x[3] / groups, 1));
  const Spec w = Floats({filters, kernel, kernel, x[3] / groups}).Between(-bound, bound);
  return WithEpilogue(ConvOp{Sliding(stride, kernel / 2), groups, {}}, {Floats(x), w.Constant()},
                      fused);
}

// The step as a later member of a group.
Step Following(Step step) {
  step.inputs.erase(step.inputs.begin());
  return step;
}

}  // namespace

Step WithEpilogue(const Op& op, std::vector<Spec> inputs, const Fused& fused) {
  const Dims shape = OutputShape(op, inputs);
  ProgramBuilder p;
  int x = p.Input(0, kFloat32);
  const auto add = [&](const Spec& operand) {
    inputs.push_back(operand);
    x = p.Apply(Opcode::kAdd, x, p.Input(static_cast<int>(inputs.size()) - 2, kFloat32));
  };
  if (fused.scale != 1) x = p.Apply(Opcode::kMul, x, p.Constant(kFloat32, fused.scale));
  if (fused.bias) add(Floats({shape.back()}).Constant());
  if (fused.residual && !fused.residual_after_activation) add(Floats(shape));
  x = Activate(p, x, fused);
  if (fused.residual && fused.residual_after_activation) add(Floats(shape));
  Op with = op;
  if (p.size() > 1) *EpilogueOf(with) = p.program();
  return {with, std::move(inputs)};
}

Window Sliding(int64_t stride, int64_t pad, int64_t dilation, int rank) {
  return {Dims(rank, stride), Dims(rank, dilation), Dims(rank, pad), Dims(rank, pad)};
}

Case MatMulCase(Precision precision, const Spec& a, const Spec& b, const Fused& fused) {
  return Named(precision, WithEpilogue(MatMulOp(), {a, b}, fused));
}

Case ConvCase(Precision precision, const Dims& x, int64_t filters, int64_t kernel, int64_t stride,
              int64_t groups, const Fused& fused) {
  return Named(precision, ConvStep(x, filters, kernel, stride, groups, fused),
               " stride " + std::to_string(stride));
}

Cases MatMulCases(Precision precision) {
  Cases cases;
  const auto add = [&](const Spec& a, const Spec& b, const Fused& fused = {}) {
    cases.push_back(MatMulCase(precision, a, b, fused));
  };
  constexpr int64_t kSizes[][3] = {{1, 1, 1},      {1, 200, 1000}, {7, 3, 5},
                                   {13, 65, 33},   {50, 31, 1},    {64, 64, 64},
                                   {131, 136, 72}, {5, 1032, 24},  {3, 0, 8}};
  for (const auto& [m, k, n] : kSizes) {
    add(Floats({m, k}), Floats({k, n}));
    add(Floats({m, k}), Floats({k, n}).Constant(), kBias);
  }
  const Spec a = Floats({2, 19, 64});
  const Spec b = Floats({64, 40});
  for (const Fused& fused : kEpilogues) add(a, b.Constant(), fused);
  add(a, b.Ordered({1, 0}));
  add(a.Ordered({0, 2, 1}), b);
  add(a.Ordered({1, 0, 2}), b.Constant(), kBias);
  add(a.Within({2, 21, 192}), b.Within({64, 48}));
  add(a.Within({2, 19, 67}).Aligned(4), b.Aligned(4));
  add(a.Strided({1216, -64, 1}), b.Strided({80, 2}));
  add(a, b.Constant(kFloat16), kBias);
  add(a.StoredAs(kFloat32), b.Constant(), kBias);
  cases.push_back(MatMulCase(precision, a, b.Constant(), kBias).Into(Spec().StoredAs(kFloat32)));
  cases.push_back(MatMulCase(precision, a, b).Into(Spec().StoredAs(kFloat32)));
  add(Floats({2, 3, 9, 16}).Ordered({0, 2, 1, 3}), Floats({2, 3, 16, 9}).Ordered({0, 3, 1, 2}));
  add(Floats({2, 1, 5, 8}), Floats({3, 8, 7}));
  add(Floats({5, 8}), Floats({3, 8, 16}).Constant(), kBias);

  for (const Spec& residual : {Floats({19, 40}).Constant(), Floats({2, 1, 40}), Floats({2, 19, 1}),
                               Floats({2, 19, 40}).Within({2, 19, 56}),
                               Floats({2, 19, 40}).StoredAs(kFloat32), Floats({40})}) {
    Step step = WithEpilogue(MatMulOp(), {a, b.Constant()}, {.bias = true, .residual = true});
    step.inputs.back() = residual;
    cases.push_back(Named(precision, step, " plus " + Text(residual)));
  }
  ProgramBuilder gate;
  const int sum = gate.Input(0, kFloat32);
  gate.Apply(Opcode::kMul, gate.Apply(Opcode::kAbs, sum), gate.Input(1, kFloat32));
  cases.push_back(Named(precision, {MatMulOp{gate.program()}, {a, b, Floats({19, 1})}}));
  for (const DType type : {kFloat16, kBFloat16, kFloat64, kInt8, kUint8, kInt64}) {
    cases.push_back(Named(precision, {MatMulOp(), {Typed(type, {9, 24}), Typed(type, {24, 16})}},
                          std::string(" ") + NameOf(type)));
  }
  return cases;
}

Cases ConvCases(Precision precision) {
  Cases cases;
  const auto square = [&](const Dims& x, int64_t filters, int64_t kernel, int64_t stride,
                          int64_t groups) {
    cases.push_back(ConvCase(precision, x, filters, kernel, stride, groups, kBiasRelu6));
  };
  square({2, 19, 17, 3}, 32, 7, 2, 1);
  square({1, 16, 16, 3}, 16, 3, 2, 1);
  square({2, 9, 7, 64}, 72, 1, 1, 1);
  square({1, 9, 7, 64}, 64, 1, 2, 1);
  square({1, 14, 14, 64}, 64, 3, 1, 1);
  square({2, 9, 11, 64}, 32, 3, 2, 1);
  square({3, 5, 6, 5}, 7, 3, 1, 1);
  square({1, 1, 1, 16}, 16, 3, 1, 1);
  square({1, 6, 5, 24}, 36, 3, 1, 3);
  square({1, 3, 3, 0}, 8, 3, 1, 1);
  square({2, 13, 11, 32}, 32, 3, 1, 32);
  square({1, 14, 14, 24}, 24, 3, 2, 24);
  square({1, 7, 9, 19}, 19, 5, 1, 19);
  square({1, 7, 9, 16}, 16, 7, 2, 16);
  square({1, 6, 6, 8}, 16, 3, 1, 8);
  for (const Fused& fused : kEpilogues) {
    cases.push_back(ConvCase(precision, {1, 6, 5, 16}, 24, 3, 1, 1, fused));
    if (fused.residual) cases.push_back(ConvCase(precision, {1, 6, 5, 16}, 16, 3, 1, 16, fused));
  }

  const auto add = [&](const char* remark, const Window& window, const Spec& x, const Spec& w,
                       int64_t groups = 1) {
    cases.push_back(Named(precision, {ConvOp{window, groups, {}}, {x, w}}, remark));
  };
  const Spec x = Floats({2, 9, 8, 16});
  const Spec w = Floats({8, 3, 3, 16}).Constant();
  const Window uneven = {{2, 1}, {1, 2}, {0, 3}, {2, 1}};
  add(" unpadded", Sliding(1, 0), x, w);
  add(" dilated", Sliding(1, 2, 2), x, w);
  add(" uneven", uneven, x, Floats({8, 2, 3, 16}).Constant());
  add(" uneven", uneven, x, Floats({16, 3, 3, 1}).Constant(), 16);
  add(" padded pointwise", Sliding(1, 1), x, Floats({8, 1, 1, 16}).Constant());
  for (const PadMode mode : {PadMode::kSameUpper, PadMode::kSameLower}) {
    add(" same", {{2, 2}, {1, 1}, {0, 0}, {0, 0}, mode}, x, w);
  }
  add("", Sliding(1, 1), x, Floats(w.shape));
  add(" from float16", Sliding(1, 1), x, w.Constant(kFloat16));
  add(" misaligned", Sliding(1, 1), x.Within({2, 9, 8, 21}).Aligned(4), w);
  add("", Sliding(1, 1), x.Within({2, 9, 8, 32}), w);
  const Spec image = Floats({2, 16, 16, 3}).Ordered({0, 3, 1, 2}).StoredAs(kFloat32);
  add(" stem", Sliding(2, 3), image, Floats({64, 7, 7, 3}).Constant());
  add(" patches", Sliding(8, 0), image, Floats({24, 8, 8, 3}).Constant());
  add("", Sliding(2, 1, 1, 1), Floats({2, 21, 8}), Floats({16, 5, 8}).Constant());
  add("", Sliding(1, 1, 1, 3), Floats({1, 3, 4, 5, 8}), Floats({8, 2, 3, 3, 8}).Constant());
  for (const DType type : {kFloat16, kFloat64, kInt8}) {
    add(NameOf(type), Sliding(1, 1), Typed(type, x.shape), Typed(type, w.shape).Constant());
  }
  cases.push_back(ConvCase(precision, x.shape, 8, 3).Into(Spec().StoredAs(kFloat32)));
  return cases;
}

Cases GroupCases(Precision precision) {
  Cases cases;
  for (const Dims& x : {Dims{1, 14, 14, 16}, Dims{2, 7, 9, 24}, Dims{1, 5, 3, 7}}) {
    for (const int64_t stride : {1, 2}) {
      const int64_t wide = 6 * x[3];
      const Step expand = ConvStep(x, wide, 1, 1, 1, kBiasRelu6);
      const Step depthwise = ConvStep({x[0], x[1], x[2], wide}, wide, 3, stride, wide, kBiasRelu6);
      const Step project =
          Following(ConvStep({x[0], CeilDiv(x[1], stride), CeilDiv(x[2], stride), wide}, x[3], 1, 1,
                             1, {.bias = true, .residual = stride == 1}));
      const std::string name = Text(Floats(x)) + " stride " + std::to_string(stride);
      cases.push_back({"inverted residual " + name,
                       precision,
                       GroupKind::kInvertedResidual,
                       {expand, Following(depthwise), project}});
      cases.push_back({"depthwise, pointwise " + name,
                       precision,
                       GroupKind::kDepthwisePointwise,
                       {depthwise, project}});
    }
  }
  for (const int64_t width : {30, 128, 384}) {
    const Spec row = Floats({width}).Constant();
    const Step norm = {NormOp{2, 1e-5f}, {Floats({1, 3, width}), row, row}};
    const Step matmul =
        WithEpilogue(MatMulOp(), {Floats({1, 3, width}), Floats({width, 64}).Constant()},
                     {.bias = true, .residual = true});
    cases.push_back({"norm of " + std::to_string(width) + ", matmul",
                     precision,
                     GroupKind::kRowsGemm,
                     {norm, Following(matmul)}});
  }
  return cases;
}

Cases GapCases(Precision precision) {
  const auto within = [](const Case& one, Dims shape) {
    const Spec part = Floats(shape);
    shape.back() += 24;
    return one.Into(part.Within(shape).Aligned(16));
  };
  Cases cases = {within(
      {"rows", precision, GatherOp(), {Floats({9, 32}), Typed(DType::kInt64, {5}).Between(0, 8)}},
      {5, 32})};
  for (const Fused& fused : {Fused(), {1, true, true, false, Activation::kSilu}}) {
    for (const int64_t rows : {2, 70}) {
      cases.push_back(
          within(MatMulCase(precision, Floats({rows, 64}), Floats({64, 32}).Constant(), fused),
                 {rows, 32}));
    }
    for (const auto [channels, kernel, groups] :
         {std::array<int64_t, 3>{32, 1, 1}, {32, 3, 1}, {3, 3, 1}, {48, 3, 2}, {48, 3, 48}}) {
      cases.push_back(within(ConvCase(precision, {1, 6, 5, channels}, 48, kernel, 1, groups, fused),
                             {1, 6, 5, 48}));
    }
  }
  return cases;
}

Cases ParametricCases(Precision precision) {
  using enum Opcode;
  Cases cases;
  for (const bool leaky : {false, true}) {
    ProgramBuilder p;
    const int x = p.Input(0, DType::kFloat32);
    const int scaled = p.Apply(kMul, x, p.Constant(DType::kFloat32, leaky ? 0.2 : 1.702));
    const int y =
        leaky ? p.Apply(kSelect, p.Apply(kLess, x, p.Constant(DType::kFloat32, 0)), scaled, x)
              : p.Apply(kMul, x, p.Apply(kSigmoid, scaled));
    p.Apply(kAdd, y, p.Input(1, DType::kFloat32));
    cases.push_back({leaky ? "leaky" : "quick",
                     precision,
                     MatMulOp{p.program()},
                     {Floats({70, 48}), Floats({48, 40}).Constant(), Floats({70, 40})}});
  }
  return cases;
}

}  // namespace tiercel::check
