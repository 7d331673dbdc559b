#include "dnn/core/shape_inference.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>
#include <string>
#include <vector>

namespace tiercel {
namespace {

using testing::HasSubstr;

class ShapeRules : public testing::Test {
 protected:
  static ShapeInput Float(const Dims& shape) { return {DType::kFloat32, shape, {}}; }
  static ShapeInput Indices(const Dims& shape) { return {DType::kInt64, shape, {}}; }
  ShapeInput Host(const std::vector<int64_t>& values) {
    return {DType::kInt64, {std::ssize(values)}, kept_.emplace_back(values)};
  }
  // The first output's shape, or the error.
  static std::string Infer(const Op& op, const std::vector<ShapeInput>& inputs) {
    const Result<InferredOutputs> outputs = InferOutputs(op, inputs);
    return outputs.ok() ? DimsText((*outputs)[0].shape).c_str() : outputs.status().message();
  }

 private:
  std::deque<std::vector<int64_t>> kept_;
};

TEST_F(ShapeRules, MatMul) {
  EXPECT_EQ(Infer(MatMulOp{}, {Float({5, 1, 2, 3}), Float({4, 3, 7})}), "[5, 4, 2, 7]");
  EXPECT_THAT(Infer(MatMulOp{}, {Float({2, 3}), Float({4, 5})}), HasSubstr("[2, 3] and [4, 5]"));
  ProgramBuilder p;
  const int sum = p.Input(0, DType::kFloat32);
  p.Apply(Opcode::kAdd, sum, p.Input(1, DType::kFloat32));
  EXPECT_EQ(Infer(MatMulOp{p.program()}, {Float({1, 3}), Float({3, 4}), Float({2, 4})}),
            "expected input 2 to broadcast to [1, 4], found shape [2, 4]");
}

TEST_F(ShapeRules, Windows) {
  ConvOp conv = {{{2}, {2}, {1}, {0}}, 2, {}};
  EXPECT_EQ(Infer(conv, {Float({1, 10, 4}), Float({6, 3, 2})}), "[1, 4, 6]");
  EXPECT_THAT(Infer(conv, {Float({1, 3, 4}), Float({6, 3, 2})}), HasSubstr("does not fit"));
  EXPECT_THAT(Infer(conv, {Float({1, 10, 5}), Float({6, 3, 2})}), HasSubstr("in 2 groups"));
  conv.window.pad_mode = PadMode::kSameLower;
  EXPECT_EQ(Infer(conv, {Float({1, 9, 4}), Float({6, 3, 2})}), "[1, 5, 6]");

  PoolOp pool = {{{2}, {1}, {0}, {0}}, PoolKind::kMax, {2}, true};
  EXPECT_EQ(Infer(pool, {Float({1, 5, 1})}), "[1, 3, 1]");
  pool.window.pads_end = {1};
  EXPECT_EQ(Infer(pool, {Float({1, 4, 1})}), "[1, 2, 1]");
}

TEST_F(ShapeRules, Reshape) {
  const ReshapeOp copying = {ReshapeMode::kTargetCopyZeros};
  EXPECT_EQ(Infer(copying, {Float({2, 3, 4}), Host({0, -1})}), "[2, 12]");
  EXPECT_EQ(Infer(ReshapeOp{}, {Float({0, 3}), Host({3, 0})}), "[3, 0]");
  for (const std::vector<int64_t>& target :
       {std::vector<int64_t>{-1, -1}, {5, -1}, {-2, -12}, {0, -1}, {INT64_MAX, INT64_MAX, 24}}) {
    EXPECT_THAT(Infer(ReshapeOp{}, {Float({24}), Host(target)}), HasSubstr("cannot reshape"));
  }
  EXPECT_EQ(Infer(ReshapeOp{ReshapeMode::kUnsqueeze}, {Float({3}), Host({-1, 0})}), "[1, 3, 1]");
  EXPECT_THAT(Infer(ReshapeOp{ReshapeMode::kSqueeze}, {Float({1, 1}), Host({1, -1})}),
              HasSubstr("repeated"));
}

TEST_F(ShapeRules, SliceClampsItsBounds) {
  const auto slice = [&](int64_t size, int64_t start, int64_t end, int64_t step) {
    return Infer(SliceOp{}, {Float({size}), Host({start}), Host({end}), Host({0}), Host({step})});
  };
  EXPECT_EQ(slice(10, 1, INT64_MAX, 3), "[3]");
  EXPECT_EQ(slice(10, -3, 100, 1), "[3]");
  EXPECT_EQ(slice(10, 7, 2, 1), "[0]");
  EXPECT_EQ(slice(10, INT64_MAX, INT64_MIN, -1), "[10]");
  EXPECT_EQ(slice(10, 9, -11, INT64_MIN), "[1]");
  EXPECT_EQ(slice(0, -1, INT64_MIN, -1), "[0]");
  EXPECT_THAT(slice(10, 0, 5, 0), HasSubstr("step"));
}

TEST_F(ShapeRules, Gather) {
  EXPECT_EQ(Infer(GatherOp{.axis = 1}, {Float({2, 3, 4}), Indices({5, 6})}), "[2, 5, 6, 4]");
  EXPECT_EQ(Infer(GatherOp{GatherMode::kTuples, 1}, {Float({2, 3, 4}), Indices({2, 7, 1})}),
            "[2, 7, 4]");
  EXPECT_THAT(Infer(GatherOp{GatherMode::kElements}, {Float({2, 3}), Indices({9, 4})}),
              HasSubstr("no larger"));
}

TEST_F(ShapeRules, RefuseSizesAndRanksPastTheLimits) {
  EXPECT_THAT(Infer(BroadcastOp{}, {Float({1}), Host({INT64_MAX, 2})}), HasSubstr("too large"));
  EXPECT_THAT(Infer(PadOp{}, {Float({2}), Float({}), Host({INT64_MAX, INT64_MAX})}),
              HasSubstr("too large"));
  EXPECT_THAT(Infer(GatherOp{}, {Float(Dims(6, 1)), Indices(Dims(6, 1))}), HasSubstr("rank 11"));
}

TEST_F(ShapeRules, ShapeExpressions) {
  const std::vector<ShapeInput> inputs = {Float({7, 3})};
  const std::vector<int64_t> code = {3, 0, 2, 0, 0, 1, -2, 6};  // 7, 3, floor(7 / -2)
  EXPECT_EQ(*EvaluateShapeExpr(ShapeExprOp{code}, inputs), ShapeExprValues({7, 3, -4}));
  for (const std::vector<int64_t>& bad : {std::vector<int64_t>{1}, {2, 0, 2}, {3, 1}, {3, 0, 99}}) {
    EXPECT_FALSE(EvaluateShapeExpr(ShapeExprOp{bad}, inputs).ok());
  }
}

TEST_F(ShapeRules, MapVerifiesItsProgram) {
  ProgramBuilder p;
  const int x = p.Input(0, DType::kFloat32);
  EXPECT_THAT(Infer(MapOp{p.program()}, {Indices({1})}), HasSubstr("float32, found int64"));
  p.Apply(Opcode::kXor, x, x);
  EXPECT_EQ(Infer(MapOp{p.program()}, {Float({1})}), "Xor: is not defined for float32");
}

}  // namespace
}  // namespace tiercel
