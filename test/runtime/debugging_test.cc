// What the C API offers for finding out why a model is slow or wrong.

#include "test/runtime/harness.h"

namespace tiercel::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

// -(x w), twice over, on x of [2, 3].
class Debugging : public testing::Test {
 protected:
  Debugging() {
    Value* y = g.Input("x", {2, 3});
    for (const float scale : {2.0F, 3.0F}) {
      Value* w = g.Weights({3, 3}, {scale, 0, 0, 0, scale, 0, 0, 0, scale});
      y = g.Apply(Opcode::kNeg, {g.Add(MatMulOp{}, {y, w})});
    }
    g.Outputs({y});
  }

  Session Run(const ModelOptions& options = {}) const {
    Session session(LoadBytes(g.Bytes(), options));
    EXPECT_EQ(Read<float>(session.Run({{"x", Counting({2, 3})}})[0]),
              Floats({0, 6, 12, 18, 24, 30}));
    return session;
  }

  TestGraph g;
};

TEST_F(Debugging, AnObserverSeesEachStepOfTheSamePlan) {
  std::vector<uint32_t> nodes;
  Floats last_read;
  Floats last_written;
  const auto observe = [&](const StepInfo& step, const std::vector<Tensor>& inputs,
                           const std::vector<Tensor>& outputs) {
    nodes.push_back(step.first_node);
    last_read.push_back(Read<float>({"", inputs[0]}).back());
    last_written.push_back(Read<float>({"", outputs[0]}).back());
    EXPECT_TRUE(step.op != "MatMul" || !inputs[1]);
  };
  EXPECT_EQ(Kernels(Run({.observe = observe})), Kernels(Run()));
  EXPECT_THAT(nodes, ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(last_read, ElementsAre(5, 10, -10, -30));
  EXPECT_THAT(last_written, ElementsAre(10, -10, -30, 30));
}

TEST_F(Debugging, KernelsAreSwitchedOffByName) {
  const Names usual = Kernels(Run());
  const Names without = Kernels(Run({.disabled_kernels = {usual[0]}}));
  EXPECT_NE(without[0], usual[0]);
  EXPECT_EQ(without[1], usual[1]);
  EXPECT_THAT(Kernels(Run({.disabled_kernels = {"*"}})), Each(StartsWith("reference")));
  EXPECT_THAT(FailureOf(TIERCEL_INVALID_ARGUMENT, [&] { Run({.disabled_kernels = {"warp"}}); }),
              testing::AllOf(HasSubstr("'warp'"), HasSubstr(usual[0])));
}

TEST_F(Debugging, StepsStateTheirWorkAndTheirMemory) {
  const Session session = Run();
  const std::vector<StepInfo> steps = session.steps();
  EXPECT_EQ(steps[0].operations, 2 * 2 * 3 * 3);
  EXPECT_EQ(steps[0].bytes, (6 + 9 + 6) * sizeof(float));
  EXPECT_EQ(steps[1].operations, 6);
  int passed_on = 0;
  for (const tiercel_arena_block& block : session.arena_blocks()) {
    EXPECT_LE(block.offset + block.bytes, session.arena_bytes());
    if (block.last_step == block.first_step + 1 && block.bytes == 6 * sizeof(float)) ++passed_on;
  }
  EXPECT_EQ(passed_on, 3);
}

}  // namespace
}  // namespace tiercel::test
