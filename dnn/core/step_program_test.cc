#include "dnn/core/step_program.h"

#include <gtest/gtest.h>

#include <vector>

namespace tiercel {
namespace {

using enum DType;
using enum Opcode;

// The epilogue of a [3, 4] integer MatMul, whose operands are these.
class Stages : public testing::Test {
 protected:
  static constexpr int kScales = 2;
  static constexpr int kBytes = 3;
  static constexpr int kZero = 4;

  Stages() {
    const auto add = [&](DType type, const Dims& shape) {
      operands_.emplace_back().desc = TensorDesc::Dense(type, shape);
    };
    add(kUint8, {3, 2});
    add(kInt8, {2, 4});
    add(kFloat32, {4});
    add(kInt8, {3, 4});
    add(kUint8, {1});
  }

  int Input(int operand) { return p.Input(operand - 1, operands_[operand].desc.type); }
  int Number(double value) { return p.Constant(kFloat32, value); }

  // All that the reader gives, and whether that is the whole program.
  std::pair<std::vector<Stage>, bool> Read() {
    const Op op = MatMulOp{p.program()};
    const Problem problem({}, op, Precision::kFp32, operands_, {});
    const StepProgram program = StepProgram::Of(problem);
    std::vector<Stage> stages;
    StageReader reader(program);
    for (; reader.Peek() != nullptr; reader.Advance()) stages.push_back(*reader.Peek());
    return {stages, reader.done()};
  }

  ProgramBuilder p;
  int x = p.Cast(p.Input(0, kInt32), kFloat32);

 private:
  std::vector<Operand> operands_;
};

TEST_F(Stages, AQuantizedResidualBlock) {
  x = p.Apply(kMul, Input(kScales), x);
  x = p.Apply(kAdd, x, p.Apply(kDequantize, Input(kBytes), Number(0.5), Number(-3)));
  p.Quantize(x, Number(0.25), p.Cast(Input(kZero), kFloat32), kUint8);
  const auto [stages, whole] = Read();
  ASSERT_EQ(stages.size(), 4);
  EXPECT_TRUE(whole);
  EXPECT_EQ(stages[1].term.operand, kScales);
  EXPECT_EQ(stages[2].form, Stage::Form::kDequantized);
  EXPECT_EQ(stages[2].term.operand, kBytes);
  EXPECT_EQ(stages[2].quantization.zero.number, -3);
  EXPECT_EQ(stages[3].quantization.scale.number, 0.25);
  EXPECT_EQ(stages[3].quantization.zero.operand, kZero);
  EXPECT_FALSE(stages[3].quantization.multiplies);
}

TEST_F(Stages, AReciprocalScaleJoinsItsQuantize) {
  p.Quantize(p.Apply(kMul, Number(4), x), Number(1), Number(0), kInt8);
  const auto [stages, whole] = Read();
  ASSERT_EQ(stages.size(), 2);
  EXPECT_TRUE(whole);
  EXPECT_EQ(stages[1].quantization.scale.number, 4);
  EXPECT_TRUE(stages[1].quantization.multiplies);
}

TEST_F(Stages, AScaleForEachColumnEndsTheChain) {
  p.Quantize(x, Input(kScales), Number(0), kInt8);
  const auto [stages, whole] = Read();
  EXPECT_EQ(stages.size(), 1);
  EXPECT_FALSE(whole);
}

TEST_F(Stages, BeingSubtractedEndsTheChain) {
  p.Apply(kSub, Input(kScales), x);
  EXPECT_FALSE(Read().second);
}

}  // namespace
}  // namespace tiercel
