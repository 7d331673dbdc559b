#include <numeric>

#include "test/runtime/harness.h"

namespace tiercel::test {
namespace {

using testing::HasSubstr;

// "past" [2, length] grows by the columns of "x"; y0 is the result, and y1 its last column.
class KeptState : public OnEachDevice {
 protected:
  KeptState() : past_(g.Input("past", {2, -1})), x_(g.Input("x", {2, -1})) {}

  Value* Append(Builder& b, Value* more) { return Must(b.Add(ConcatOp{1}, {past_, more})); }
  Value* LastColumn(Value* rows) { return Must(g.builder.Slice(rows, 1, -1, INT64_MAX)); }
  Session StartKeeping() { return Start({.state = {{"past", "y0"}}}); }
  static Tensor Column(int value) { return Make<float>({2, 1}, {1.0f * value, 1000.0f + value}); }

  // Appends the columns 0 to count - 1, and gives how many of those runs wrote a whole cache.
  static int Grow(Session& session, int count, const NamedTensors& others = {}) {
    int copying_runs = 0;
    for (int i = 0; i < count; ++i) {
      NamedTensors inputs = others;
      inputs.push_back({"x", Column(i)});
      if (i == 0) inputs.push_back({"past", Counting({2, 0})});
      EXPECT_EQ(Read<float>(session.Run(inputs)[0]), Floats({1.0f * i, 1000.0f + i}));
      copying_runs += std::ranges::any_of(session.steps(), [](const StepInfo& step) {
        return step.shape.size() == 2 && step.shape[1] > 1;
      });
    }
    return copying_runs;
  }

  static void ExpectColumns(const NamedTensor& output, int count) {
    Floats expected(2 * count);
    std::iota(expected.begin(), expected.begin() + count, 0);
    std::iota(expected.begin() + count, expected.end(), 1000);
    EXPECT_EQ(Read<float>(output), expected);
  }

  Value* past_;
  Value* x_;
};

TEST_P(KeptState, AThousandAppendsCopyItOnlyAFewTimes) {
  Value* present = Append(g.builder, x_);
  g.Outputs({present, LastColumn(present)});
  Session session = StartKeeping();
  EXPECT_LE(Grow(session, 1000), 8);
  session.ReleaseMemory();
  NamedTensors y = {{"y0"}};
  session.Run({{"x", Column(1000)}}, y);
  ExpectColumns(y[0], 1001);
  EXPECT_EQ(Grow(session, 10), 0);
}

// The temporaries, and the sizes that steps compute with, grow too.
TEST_P(KeptState, OnePlanIsRevisedForEveryLength) {
  Value* present = Append(g.builder, x_);
  Value* length = Must(g.builder.DimOf(present, 1));
  Value* places = Must(g.builder.Cast(g.Add(IotaOp{}, {length}), DType::kFloat32));
  Value* behind = g.Apply(Opcode::kSub, {Must(g.builder.Cast(length, DType::kFloat32)), places});
  Value* sums = g.Apply(Opcode::kAdd, {present, behind});
  g.Outputs({present, g.Apply(Opcode::kNeg, {sums}), length});
  Session session = StartKeeping();
  for (const int step : {1, 3, 1}) {
    for (int size = step; size < 150; size += step) {
      Floats columns(2 * step);
      std::iota(columns.begin(), columns.begin() + step, size - step);
      std::iota(columns.begin() + step, columns.end(), 1000 + size - step);
      NamedTensors inputs = {{"x", Make<float>({2, step}, columns)}};
      if (size == step) inputs.push_back({"past", Counting({2, 0})});
      const NamedTensors y = session.Run(inputs);
      Floats expected(size, -1.0f * size);
      expected.resize(2 * size, -1000.0f - size);
      ASSERT_EQ(Read<float>(y[0]), expected) << size << " in steps of " << step;
      ASSERT_EQ(Read<int64_t>(y[1]), Integers({size}));
    }
  }
}

TEST_P(KeptState, GrowsInPlaceInsideABranch) {
  const auto branch = [&](Builder& b, const Values&) { return Values{Append(b, x_)}; };
  Value* present = Must(g.builder.If(g.Input("c", {}, DType::kBool), branch, branch))[0];
  g.Outputs({present, LastColumn(present)});
  Session session = StartKeeping();
  EXPECT_EQ(Grow(session, 20, {{"c", MakeBool(true)}}), 0);
}

TEST_P(KeptState, TwoAppendsDoNotShareItsRoom) {
  Value* present = Append(g.builder, x_);
  const auto branch = [&](Builder& b, const Values&) {
    return Values{Append(b, Must(b.Apply(Opcode::kNeg, {x_})))};
  };
  Value* other = Append(g.builder, g.Apply(Opcode::kAdd, {x_, x_}));
  Value* later = Must(g.builder.If(g.Input("c", {}, DType::kBool), branch, branch))[0];
  g.Outputs({present, LastColumn(present), other, later, past_});
  Session session = StartKeeping();
  Grow(session, 2, {{"c", MakeBool(false)}});
  const NamedTensors y = session.Run({{"x", Column(2)}, {"c", MakeBool(false)}});
  EXPECT_EQ(Read<float>(y[1]), Floats({0, 1, 4, 1000, 1001, 2004}));
  EXPECT_EQ(Read<float>(y[2]), Floats({0, 1, -2, 1000, 1001, -1002}));
  ExpectColumns(y[3], 2);
  ExpectColumns(session.Run({{"x", Column(3)}, {"c", MakeBool(false)}})[3], 3);
}

TEST_P(KeptState, AFailedRunLeavesItAsItWas) {
  Value* present = Append(g.builder, x_);
  g.Outputs({present, g.Add(GatherOp{.axis = 1}, {present, g.Input("i", {}, DType::kInt64)})});
  Session session = StartKeeping();
  const NamedTensors last = {{"i", Make<int64_t>({}, {-1})}};
  EXPECT_THAT(
      FailureOf(TIERCEL_INVALID_ARGUMENT, [&] { session.Run({{"x", Column(0)}, last[0]}); }),
      HasSubstr("'past' is missing"));
  Grow(session, 3, last);
  FailureOf(TIERCEL_INVALID_ARGUMENT,
            [&] { session.Run({{"x", Column(9)}, {"i", Make<int64_t>({}, {99})}}); });
  NamedTensors y = {{"y0"}};
  session.Run({{"x", Column(3)}, last[0]}, y);
  ExpectColumns(y[0], 4);
}

TEST_P(KeptState, OneThatKeepsItsShapeIsCarriedOver) {
  Value* sum = g.Apply(Opcode::kAdd, {past_, x_});
  g.Outputs({sum, LastColumn(sum)});
  Session session = StartKeeping();
  session.Run({{"past", Counting({2, 1})}, {"x", Counting({2, 1})}});
  for (const float total : {3, 4, 5})
    EXPECT_EQ(Read<float>(session.Run({{"x", Counting({2, 1})}})[0]), Floats({0, total}));
  EXPECT_THAT(FailureOf(TIERCEL_INVALID_ARGUMENT, [&] { Start({.state = {{"past", "z"}}}); }),
              HasSubstr("no output 'z'"));
}

INSTANTIATE_TEST_SUITE_P(Devices, KeptState, testing::Values("cpu", "gpu_fp32", "gpu_fp16"));

}  // namespace
}  // namespace tiercel::test
