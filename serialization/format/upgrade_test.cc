#include "serialization/format/upgrade.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "dnn/reference/evaluate.h"

namespace tiercel::format {
namespace {

using enum DType;
using enum Opcode;

// Builds a Map of one float32 input as the first release wrote it.
class Upgrade : public testing::Test {
 protected:
  void With(Opcode opcode, double number) { x = p.Apply(opcode, x, p.Constant(kFloat32, number)); }

  void Quantize(DType type, double zero, double low) {
    With(kDiv, 0.5);
    if (IsByte(type)) x = p.Apply(kRound, x);
    if (zero != 0) With(kAdd, zero);
    With(kMax, low);
    With(kMin, HighestQuantized(type));
    x = p.Cast(x, type);
  }

  // How often the upgraded program has `opcode`, once it is seen to give the same bits.
  int64_t Count(Opcode opcode) {
    const std::optional<ProgramBuilder> upgraded = UpgradeQuantization(p.program());
    if (!upgraded) return 0;
    EXPECT_EQ(Run(upgraded->program()), Run(p.program()));
    return std::ranges::count(upgraded->program(), opcode, &Instruction::opcode);
  }

  ProgramBuilder p;
  int x = p.Input(0, kFloat32);

 private:
  static std::vector<std::byte> Run(ScalarProgram program) {
    std::vector<float> values = {-0.0f, NAN, INFINITY, -INFINITY, 1e20f};
    for (int i = -1000; i < 1000; ++i) values.push_back(static_cast<float>(i) / 4);
    const reference::TensorRef input = {kFloat32, {std::ssize(values)}, values.data()};
    return (*reference::Evaluate(MapOp{program}, {&input, 1}))[0].bytes;
  }
};

TEST_F(Upgrade, QuantizingAndBack) {
  Quantize(kInt8, -7, -128);
  x = p.Cast(x, kFloat32);
  With(kAdd, 7);
  With(kMul, 0.37);
  EXPECT_EQ(Count(kQuantize), 1);
  EXPECT_EQ(Count(kDequantize), 1);
  EXPECT_EQ(Count(kCast), 0);
}

TEST_F(Upgrade, NoZeroPoint) {
  Quantize(kUint8, 0, 0);
  x = p.Cast(x, kFloat32);
  With(kMul, -0.37);
  EXPECT_EQ(Count(kQuantize), 1);
  EXPECT_EQ(Count(kDequantize), 1);
}

TEST_F(Upgrade, Float8KeepsTheSignOfZero) {
  Quantize(kFloat8E4M3Fn, 0, -448);
  EXPECT_EQ(Count(kQuantize), 1);
}

TEST_F(Upgrade, ANarrowerRangeStaysAsItIs) {
  Quantize(kInt8, 0, -127);
  EXPECT_EQ(Count(kQuantize), 0);
}

TEST_F(Upgrade, AnInvalidProgramIsLeftToTheVerifier) {
  p.Append({.opcode = kCast, .type = kInt8, .operands = {200, 0, 0}});
  EXPECT_FALSE(UpgradeQuantization(p.program()));
}

}  // namespace
}  // namespace tiercel::format
