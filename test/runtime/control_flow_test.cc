#include "test/runtime/harness.h"

namespace tiercel::test {
namespace {

class ControlFlow : public OnEachDevice {
 protected:
  Value* True() { return g.builder.Scalar(DType::kBool, 1); }
  static Tensor Count(int64_t value) { return Make<int64_t>({}, {value}); }
};

TEST_P(ControlFlow, IfRunsOneBranchWhoseShapeIsItsOwn) {
  Value* x = g.Apply(Opcode::kNeg, {g.Input("x", {2})});
  const Values chosen = Must(g.builder.If(
      g.Input("c", {}, DType::kBool),
      [&](Builder& b, const Values&) { return Values{Must(b.Add(ConcatOp{}, {x, x}))}; },
      [&](Builder&, const Values&) { return Values{g.Weights({1}, {9})}; }));
  g.Outputs({g.Apply(Opcode::kAbs, {chosen[0]}), x});
  Session session = Start();
  for (const bool condition : {true, false, true}) {
    const NamedTensors y = session.Run({{"x", Counting({2})}, {"c", MakeBool(condition)}});
    EXPECT_EQ(Read<float>(y[0]), condition ? Floats({0, 1, 0, 1}) : Floats({9}));
    EXPECT_EQ(Read<float>(y[1]), Floats({0, -1}));
  }
}

TEST_P(ControlFlow, LoopCarriesValuesThatSwapAndScansThem) {
  Value* one = g.Weights({1}, {1});
  g.Outputs(Must(g.builder.Loop(
      g.Input("n", {}, DType::kInt64), True(), {one, one}, [](Builder& b, const Values& p) {
        return Values{p[1], p[3], Must(b.Apply(Opcode::kAdd, {p[2], p[3]})), p[2], p[0]};
      })));
  Session session = Start();
  NamedTensors y = session.Run({{"n", Count(7)}});
  EXPECT_EQ(Read<float>(y[0]), Floats({21}));
  EXPECT_EQ(Read<float>(y[1]), Floats({34}));
  EXPECT_EQ(y[2].tensor.shape(), Integers({7, 1}));
  EXPECT_EQ(Read<float>(y[2]), Floats({1, 1, 2, 3, 5, 8, 13}));
  EXPECT_EQ(Read<int64_t>(y[3]), Integers({0, 1, 2, 3, 4, 5, 6}));

  y = session.Run({{"n", Count(0)}});
  EXPECT_EQ(Read<float>(y[1]), Floats({1}));
  EXPECT_EQ(y[2].tensor.shape(), Integers({0, 1}));
}

TEST_P(ControlFlow, LoopGrowsAValueUntilItsConditionFails) {
  Value* x = g.Input("x", {2});
  g.Outputs(Must(
      g.builder.Loop(g.builder.Integer(INT64_MAX), True(), {x}, [&](Builder& b, const Values& p) {
        Value* longer = Must(b.Add(ConcatOp{}, {p[2], x}));
        return Values{Must(b.Apply(Opcode::kLess, {Must(b.DimOf(longer, 0)), b.Integer(7)})),
                      longer};
      })));
  // One plan for each length passes through the cache within a single run.
  Session session = Start({.plan_cache_size = 1});
  EXPECT_EQ(Read<float>(session.Run({{"x", Counting({2})}})[0]), Floats({0, 1, 0, 1, 0, 1, 0, 1}));
  EXPECT_FALSE(session.steps().empty());
}

TEST_P(ControlFlow, IfInsideLoopSeesTheOutermostValues) {
  Value* x = g.Input("x", {1});
  g.Outputs(
      Must(g.builder.Loop(g.builder.Integer(4), True(), {x}, [&](Builder& b, const Values& p) {
        const Values next = Must(b.If(
            Must(b.Apply(Opcode::kLess, {p[0], b.Integer(2)})),
            [&](Builder& c, const Values&) {
              return Values{Must(c.Apply(Opcode::kMul, {p[2], x}))};
            },
            [&](Builder& c, const Values&) {
              return Values{Must(c.Apply(Opcode::kAdd, {p[2], x}))};
            }));
        return Values{p[1], next[0]};
      })));
  EXPECT_EQ(Read<float>(Start().Run({{"x", Make<float>({1}, {3})}})[0]), Floats({33}));
}

TEST_P(ControlFlow, AScanValueThatChangesShapeIsAnError) {
  Value* limit = g.Input("n", {}, DType::kInt64);
  g.builder.SetSource("repeat");
  g.Outputs(Must(g.builder.Loop(limit, True(), {}, [](Builder& b, const Values& p) {
    return Values{p[1], Must(b.Add(IotaOp{}, {p[0]}))};
  })));
  Session session = Start();
  EXPECT_THAT(FailureOf(TIERCEL_INVALID_ARGUMENT, [&] { session.Run({{"n", Count(2)}}); }),
              testing::HasSubstr("'repeat' (Loop): expected a scan value to keep its shape"));
  EXPECT_EQ(session.Run({{"n", Count(1)}})[0].tensor.shape(), Integers({1, 0}));
}

INSTANTIATE_TEST_SUITE_P(Devices, ControlFlow, testing::Values("cpu", "gpu_fp32", "gpu_fp16"));

}  // namespace
}  // namespace tiercel::test
