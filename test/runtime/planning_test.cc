#include "dnn/core/groups.h"
#include "test/runtime/harness.h"

namespace tiercel::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Planning = OnEachDevice;

TEST_P(Planning, ViewsCostNoKernel) {
  Value* x = g.Input("x", {2, 6});
  Value* heads = Must(g.builder.Reshape(Must(g.builder.Slice(x, 1, 2, 6)), {2, 2, 2}));
  g.Outputs({g.Apply(Opcode::kNeg, {Must(g.builder.Transpose(heads, {1, 0, 2}))})});
  Session session = Start();
  const NamedTensors y = session.Run({{"x", Counting({2, 6})}});
  EXPECT_EQ(Read<float>(y[0]), Floats({-2, -3, -8, -9, -4, -5, -10, -11}));
  EXPECT_THAT(Ops(session), ElementsAre("Map"));
}

TEST_P(Planning, AReshapeThatStridesCannotExpressIsCopied) {
  Value* x = g.Input("x", {2, 3});
  g.Outputs({Must(g.builder.Reshape(Must(g.builder.Transpose(x, {1, 0})), {6}))});
  EXPECT_EQ(Read<float>(Start().Run({{"x", Counting({2, 3})}})[0]), Floats({0, 3, 1, 4, 2, 5}));
}

TEST_P(Planning, SlicesBackwardsAndBroadcasts) {
  Builder& b = g.builder;
  Value* reversed = g.Add(SliceOp{}, {g.Input("x", {-1}), b.Integers({-1}), b.Integers({INT64_MIN}),
                                      b.Integers({0}), b.Integers({-2})});
  g.Outputs({g.Add(BroadcastOp{}, {reversed, b.Integers({2, 1})})});
  EXPECT_EQ(Read<float>(Start().Run({{"x", Counting({5})}})[0]), Floats({4, 2, 0, 4, 2, 0}));
}

TEST_P(Planning, ConcatJoinsConstantsInputsAndEmptyParts) {
  g.Outputs({g.Add(ConcatOp{1}, {g.Weights({2, 1}, {7, 8}), g.Input("x", {2, -1})})});
  Session session = Start();
  EXPECT_EQ(Read<float>(session.Run({{"x", Counting({2, 2})}})[0]), Floats({7, 0, 1, 8, 2, 3}));
  EXPECT_EQ(Read<float>(session.Run({{"x", Counting({2, 0})}})[0]), Floats({7, 8}));
}

TEST_P(Planning, OutputsMayRepeatOrBeInputsOrConstants) {
  Value* x = g.Input("x", {2});
  Value* negated = g.Apply(Opcode::kNeg, {x});
  g.Outputs(
      {negated, negated, x, g.Weights({1}, {0.1f}), g.Apply(Opcode::kAdd, {negated, negated})});
  const NamedTensors y = Start().Run({{"x", Make<float>({2}, {0.3f, 2})}});
  EXPECT_EQ(Read<float>(y[0]), Floats({-0.3f, -2}));
  EXPECT_EQ(Read<float>(y[1]), Floats({-0.3f, -2}));
  EXPECT_EQ(Read<float>(y[2]), Floats({0.3f, 2}));
  EXPECT_EQ(Read<float>(y[3]), Floats({0.1f}));
  EXPECT_EQ(Read<float>(y[4]), Floats({-0.6f, -4}));
}

TEST_P(Planning, WhatDependsOnlyOnShapesIsComputedWhilePlanning) {
  Builder& b = g.builder;
  Value* x = g.Input("x", {-1, -1});
  Value* length = g.Add(GatherOp{}, {Must(b.ShapeOf(x)), b.Integers({1})});
  Value* positions = Must(b.Cast(g.Add(IotaOp{}, {length}), DType::kFloat32));
  Value* target = g.Add(ConcatOp{}, {length, b.Integers({-1})});
  g.Outputs({g.Add(ReshapeOp{}, {g.Apply(Opcode::kMul, {x, positions}), target})});
  Session session = Start();
  const NamedTensors y = session.Run({{"x", Counting({2, 3})}});
  EXPECT_EQ(y[0].tensor.shape(), Integers({3, 2}));
  EXPECT_EQ(Read<float>(y[0]), Floats({0, 1, 4, 0, 4, 10}));
  EXPECT_THAT(Ops(session), ElementsAre("Map"));
  EXPECT_EQ(Read<float>(session.Run({{"x", Counting({1, 2})}})[0]), Floats({0, 1}));
}

TEST_P(Planning, AHostOperandFromTheCallerJoinsThePlansKey) {
  Value* x = g.Input("x", {2, 3});
  Value* axes = g.Input("axes", {1}, DType::kInt64);
  Value* computed = g.Apply(Opcode::kSub, {g.builder.Integer(1), axes});
  g.Outputs({g.Add(ReduceOp{}, {x, axes}), g.Add(ReduceOp{}, {x, computed})});
  Session session = Start();
  const std::vector<Floats> sums = {{3, 5, 7}, {3, 12}};
  for (const int64_t axis : {0, 1, 0}) {
    const NamedTensors y =
        session.Run({{"x", Counting({2, 3})}, {"axes", Make<int64_t>({1}, {axis})}});
    EXPECT_EQ(Read<float>(y[0]), sums[axis]);
    EXPECT_EQ(Read<float>(y[1]), sums[1 - axis]);
  }
}

TEST_P(Planning, ASizeThatDependsOnDataStartsANewPlan) {
  Builder& b = g.builder;
  Value* x = g.Input("x", {4});
  const graph::Node* found = Must(b.AddNode(NonZeroOp{}, {x}));
  Value* indices = g.Add(SliceOp{}, {found->output(0), b.Integers({0}), found->output(1),
                                     b.Integers({1}), b.Integers({1})});
  g.Outputs({indices, g.Add(GatherOp{}, {x, indices})});
  Session session = Start();
  NamedTensors y = session.Run({{"x", Make<float>({4}, {0, 5, 0, 7})}});
  EXPECT_EQ(Read<int64_t>(y[0]), Integers({1, 3}));
  EXPECT_EQ(Read<float>(y[1]), Floats({5, 7}));
  y = session.Run({{"x", Make<float>({4}, {0, 0, 0, 0})}});
  EXPECT_EQ(y[1].tensor.shape(), Integers({1, 0}));
}

TEST_P(Planning, EvictedPlansAreMadeAgain) {
  g.Outputs({g.Add(ReduceOp{}, {g.Input("x", {-1}), g.builder.Integers({0})})});
  Session session = Start({.plan_cache_size = 2});
  for (const int64_t size : {1, 2, 3, 1, 4, 3, 0, 2}) {
    EXPECT_THAT(Read<float>(session.Run({{"x", Counting({size})}})[0]),
                ElementsAre(size * (size - 1) / 2));
  }
}

TEST_P(Planning, AChainReusesTheArena) {
  constexpr int64_t kSize = 1 << 16;
  Value* x = g.Input("x", {kSize});
  for (int i = 0; i < 9; ++i) x = g.Apply(Opcode::kNeg, {x});
  g.Outputs({x});
  Session session = Start();
  EXPECT_EQ(Read<float>(session.Run({{"x", Counting({kSize})}})[0])[1000], -1000);
  // Two tensors, and the kernels' own scratch.
  EXPECT_LT(session.arena_bytes(), 3 * kSize * sizeof(float));
}

TEST_P(Planning, AnIndexOutOfRangeNamesItsNode) {
  Value* indices = g.Input("i", {1}, DType::kInt64);
  g.builder.SetSource("lookup");
  g.Outputs({g.Add(GatherOp{}, {g.Weights({3}, {5, 6, 7}), indices})});
  Session session = Start();
  EXPECT_THAT(
      FailureOf(TIERCEL_INVALID_ARGUMENT, [&] { session.Run({{"i", Make<int64_t>({1}, {3})}}); }),
      HasSubstr("node 'lookup' (Gather): index 3 is out of range for a dimension of size 3"));
  EXPECT_EQ(Read<float>(session.Run({{"i", Make<int64_t>({1}, {-1})}})[0]), Floats({7}));
}

INSTANTIATE_TEST_SUITE_P(Devices, Planning, testing::Values("cpu", "gpu_fp32", "gpu_fp16"));

class GpuPlanning : public testing::Test {
 protected:
  Names Run(Precision precision, const Floats& input, const Floats& expected) {
    Session session(LoadOnSimulatedGpu(g.Bytes(), precision));
    EXPECT_EQ(Read<float>(session.Run({{"x", Make({1, 2}, input)}})[0]), expected);
    steps = session.steps();
    return Kernels(session);
  }

  TestGraph g;
  Value* x = g.Input("x", {1, 2});
  Value* doubling = g.Weights({2, 2}, {2, 0, 0, 2});
  std::vector<StepInfo> steps;
};

TEST_F(GpuPlanning, LoweredPrecisionConvertsOnlyAtTheEnds) {
  g.Outputs({g.Add(MatMulOp{}, {g.Add(MatMulOp{}, {x, doubling}), doubling})});
  EXPECT_THAT(Run(Precision::kFp32, {2049, 1}, {8196, 4}),
              ElementsAre("simulated.matmul", "simulated.matmul"));
  EXPECT_THAT(
      Run(Precision::kFp16, {2049, 1}, {8192, 4}),
      ElementsAre("simulated.map", "simulated.matmul", "simulated.matmul", "simulated.map"));
}

TEST_F(GpuPlanning, AStepMarkedFp32KeepsItsRangeAndItsConstants) {
  Value* large = g.Apply(Opcode::kMul, {x, g.Weights({1, 2}, {1e6, 1e6})});
  Value* back = g.Apply(Opcode::kDiv, {large, g.Weights({1}, {1e6})});
  large->producer()->keep_fp32 = back->producer()->keep_fp32 = true;
  g.Outputs({back});
  Run(Precision::kFp16, {3, 4}, {3, 4});
}

TEST_F(GpuPlanning, ADeclinedEpilogueRunsAsAFollowingMap) {
  ProgramBuilder p;
  const int sum = p.Input(0, DType::kFloat32);
  p.Apply(Opcode::kSub, sum, p.Input(1, DType::kFloat32));
  g.Outputs({g.Add(MatMulOp{p.program()}, {x, doubling, g.Weights({2}, {1, 10})})});
  EXPECT_THAT(Run(Precision::kFp32, {3, 4}, {5, -2}),
              ElementsAre("simulated.matmul", "simulated.map"));
  Run(Precision::kFp16, {3, 4}, {5, -2});
}

TEST_F(GpuPlanning, AStepOnTheHostShowsInThePlan) {
  g.Outputs({g.Apply(Opcode::kNeg, {g.Add(SoftmaxOp{1}, {g.Apply(Opcode::kAbs, {x})})})});
  EXPECT_THAT(Run(Precision::kFp16, {3, -3}, {-0.5, -0.5}),
              ElementsAre("simulated.map", "reference.softmax", "simulated.map"));
  EXPECT_EQ(steps[0].device, "cuda:0");
  EXPECT_EQ(steps[1].device, "cpu");
}

TEST_F(GpuPlanning, AGroupRunsAsOneKernelWhereItIsClaimed) {
  Value* rows = g.Add(NormOp{.axis = 1}, {x, g.Weights({2}, {3, 5})});
  rows->producer()->group = {GroupKind::kRowsGemm, 2};
  g.Outputs({g.Add(MatMulOp{}, {rows, doubling})});
  EXPECT_THAT(Run(Precision::kFp32, {1, 2}, {-6, 10}), ElementsAre("simulated.group"));
  rows->producer()->group = {GroupKind::kDepthwisePointwise, 2};
  EXPECT_THAT(Run(Precision::kFp32, {1, 2}, {-6, 10}),
              ElementsAre("reference.norm", "simulated.matmul"));
}

TEST_F(GpuPlanning, TensorsOnTheDeviceAreUsedInPlace) {
  g.Outputs({g.Add(MatMulOp{}, {x, doubling})});
  const Model model = LoadOnSimulatedGpu(g.Bytes(), Precision::kFp32);
  const Tensor input = model.CreateTensor(TIERCEL_FLOAT32, {1, 2});
  input.Write(Floats({3, 4}).data(), 8);
  NamedTensors outputs = {{"y0", model.CreateTensor(TIERCEL_INT8, {0})}};
  Session(model).Run({{"x", input}}, outputs);
  EXPECT_EQ(outputs[0].tensor.device(), "cuda:0");
  EXPECT_EQ(Read<float>(outputs[0]), Floats({6, 8}));
}

}  // namespace
}  // namespace tiercel::test
