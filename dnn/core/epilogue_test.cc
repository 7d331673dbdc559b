#include "dnn/core/epilogue.h"

#include <gtest/gtest.h>

#include <vector>

#include "dnn/core/extended_epilogue.h"

namespace tiercel {
namespace {

// A [3, 4] MatMul with a bias, a residual and a column among its operands.
class Epilogue : public testing::Test {
 protected:
  static constexpr int kBias = 1;
  static constexpr int kResidual = 2;
  static constexpr int kColumn = 3;

  void With(Opcode opcode, int input) { x = p.Apply(opcode, p.Input(input, DType::kFloat32), x); }
  void WithConstant(Opcode opcode, double value) {
    x = p.Apply(opcode, x, p.Constant(DType::kFloat32, value));
  }

  int Number(double value) { return p.Constant(DType::kFloat32, value); }
  // Gives the scaled value's register.
  int Leak(double bend, double slope) {
    const int scaled = p.Apply(Opcode::kMul, x, Number(slope));
    x = p.Apply(Opcode::kSelect, p.Apply(Opcode::kLess, x, Number(bend)), scaled, x);
    return scaled;
  }
  void Swish(double slope) {
    x = p.Apply(Opcode::kMul, p.Apply(Opcode::kSigmoid, p.Apply(Opcode::kMul, Number(slope), x)),
                x);
  }

  std::optional<StandardEpilogue> Match() { return MatchWith(MatchStandardEpilogue); }
  std::optional<ExtendedEpilogue> MatchExtended() { return MatchWith(MatchExtendedEpilogue); }

  template <class Form>
  std::optional<Form> MatchWith(std::optional<Form> (*match)(const Problem&)) {
    std::vector<Operand> operands;
    for (const Dims& shape : {Dims{3, 2}, {2, 4}, {4}, {3, 4}, {3, 1}, {3, 4}}) {
      operands.emplace_back().desc = TensorDesc::Dense(DType::kFloat32, shape);
    }
    operands[kBias + 1].constant.data = constant_bias ? &operands : nullptr;
    const Op op = MatMulOp{p.program()};
    return match(
        Problem({}, op, Precision::kFp32, std::span(operands).first(5), {&operands.back(), 1}));
  }

  bool constant_bias = true;
  ProgramBuilder p;
  int x = p.Input(0, DType::kFloat32);
};

TEST_F(Epilogue, LeakyReluIsOnlyExtended) {
  With(Opcode::kAdd, kBias);
  Leak(0, 0.25);
  With(Opcode::kAdd, kResidual);
  EXPECT_FALSE(Match());
  const ExtendedEpilogue form = MatchExtended().value();
  EXPECT_EQ(form.parametric, ParametricActivation::kLeakyRelu);
  EXPECT_EQ(form.slope, 0.25f);
  EXPECT_EQ(form.activation, Activation::kNone);
  EXPECT_EQ(std::pair(form.bias, form.residual), std::pair(2, 3));
  EXPECT_TRUE(form.residual_after_activation);
}

TEST_F(Epilogue, SwishIsExtendedUnlessAnotherActivationFollows) {
  Swish(1.5);
  EXPECT_EQ(MatchExtended().value().parametric, ParametricActivation::kSwish);
  EXPECT_EQ(MatchExtended().value().slope, 1.5f);
  WithConstant(Opcode::kMax, 0);
  EXPECT_FALSE(MatchExtended());
}

TEST_F(Epilogue, ABendBesideZeroIsNotExtended) {
  Leak(1, 0.25);
  EXPECT_FALSE(MatchExtended());
}

TEST_F(Epilogue, AnActivationWhosePartIsReadAgainIsNotExtended) {
  const int scaled = Leak(0, 0.25);
  p.Apply(Opcode::kMul, x, scaled);
  EXPECT_FALSE(MatchExtended());
}

TEST_F(Epilogue, ScaleBiasResidualAndClamp) {
  WithConstant(Opcode::kMul, 0.5);
  With(Opcode::kAdd, kResidual);
  With(Opcode::kAdd, kBias);
  WithConstant(Opcode::kMax, 0);
  WithConstant(Opcode::kMin, 6);
  const StandardEpilogue form = Match().value();
  EXPECT_EQ(form.scale, 0.5f);
  EXPECT_EQ(form.bias, 2);
  EXPECT_EQ(form.residual, 3);
  EXPECT_FALSE(form.residual_after_activation);
  EXPECT_EQ(form.activation, Activation::kClamp);
  EXPECT_EQ(std::pair(form.low, form.high), std::pair(0.0f, 6.0f));
}

TEST_F(Epilogue, AnAddendAfterTheActivationIsNeverTheBias) {
  x = p.Apply(Opcode::kGelu, x);
  With(Opcode::kAdd, kBias);
  const StandardEpilogue form = Match().value();
  EXPECT_EQ(form.bias, -1);
  EXPECT_TRUE(form.residual_after_activation);
}

TEST_F(Epilogue, ARowThatTheRunComputesIsNeverTheBias) {
  constant_bias = false;
  With(Opcode::kAdd, kBias);
  const StandardEpilogue form = Match().value();
  EXPECT_EQ(form.bias, -1);
  EXPECT_EQ(form.residual, kBias + 1);
}

TEST_F(Epilogue, CrossedBoundsKeepTheirOrder) {
  WithConstant(Opcode::kMin, 1);
  WithConstant(Opcode::kMax, 2);
  EXPECT_EQ(std::pair(Match()->low, Match()->high), std::pair(2.0f, 2.0f));
}

TEST_F(Epilogue, AScaleAfterTheBiasDoesNotFit) {
  With(Opcode::kAdd, kBias);
  WithConstant(Opcode::kMul, 2);
  EXPECT_FALSE(Match());
}

TEST_F(Epilogue, AClampAfterALateResidualDoesNotFit) {
  WithConstant(Opcode::kMax, 0);
  With(Opcode::kAdd, kResidual);
  WithConstant(Opcode::kMin, 6);
  EXPECT_FALSE(Match());
}

TEST_F(Epilogue, AColumnDoesNotFit) {
  With(Opcode::kAdd, kColumn);
  EXPECT_FALSE(Match());
}

TEST_F(Epilogue, UsingTheAccumulatorTwiceDoesNotFit) {
  p.Apply(Opcode::kAdd, p.Apply(Opcode::kTanh, x), x);
  EXPECT_FALSE(Match());
}

}  // namespace
}  // namespace tiercel
