#include <algorithm>
#include <random>

#include "test/runtime/harness.h"

namespace tiercel::test {
namespace {

using Concats = OnEachDevice;

// The launches of the last run that only copy a Concat's parts or make a view dense.
int64_t Copies(const Session& session) {
  return std::ranges::count_if(session.steps(), &StepInfo::is_auxiliary);
}

// For rows of `width` that count up from 0: each row times each of the factors, side by side.
Floats Multiples(int rows, int width, const Floats& factors) {
  Floats all;
  for (int row = 0; row < rows; ++row) {
    for (const float factor : factors) {
      for (int i = 0; i < width; ++i) all.push_back(factor * static_cast<float>(row * width + i));
    }
  }
  return all;
}

Value* Times(TestGraph& g, Value* x, float factor) {
  return g.Apply(Opcode::kMul, {x, g.Weights({1}, {factor})});
}

TEST_P(Concats, PartsAreMadeInPlaceHoweverTheyNest) {
  Value* a = Times(g, g.Input("x", {-1, 32}), 2);
  Value* pair = g.Add(ConcatOp{1}, {a, Times(g, a, 3)});
  Value* all = g.Add(ConcatOp{1}, {Times(g, pair, -1), pair, Times(g, a, 4)});
  g.Outputs({Times(g, all, 1)});
  Session session = Start();
  for (const int rows : {3, 1, 5}) {
    EXPECT_EQ(Read<float>(session.Run({{"x", Counting({rows, 32})}})[0]),
              Multiples(rows, 32, {-2, -6, 2, 6, 8}));
    EXPECT_EQ(Copies(session), 0);
  }
}

TEST_P(Concats, HalvesThatComeTogetherAgainStayInPlace) {
  Value* whole = Times(g, g.Input("x", {1, 2, 64}), 1);
  Value* left = Must(g.builder.Slice(whole, 2, 0, 32));
  Value* right = Must(g.builder.Slice(whole, 2, 32, 64));
  Value* all = g.Add(ConcatOp{2}, {left, right, Times(g, whole, 2)});
  g.Outputs({Times(g, all, 1)});
  Session session = Start();
  EXPECT_EQ(Read<float>(session.Run({{"x", Counting({1, 2, 64})}})[0]), Multiples(2, 64, {1, 2}));
  EXPECT_EQ(Copies(session), 0);
}

TEST_P(Concats, InputsResultsAndRepeatsAreCopied) {
  Value* x = g.Input("x", {2, 32});
  Value* result = Times(g, x, 2);
  Value* twice = Times(g, x, 3);
  g.Outputs({Times(g, g.Add(ConcatOp{1}, {twice, x, result, twice}), 1), result});
  Session session = Start();
  const NamedTensors y = session.Run({{"x", Counting({2, 32})}});
  EXPECT_EQ(Read<float>(y[0]), Multiples(2, 32, {3, 1, 2, 3}));
  EXPECT_EQ(Read<float>(y[1]), Multiples(2, 32, {2}));
  EXPECT_EQ(Copies(session), 3);
}

TEST_P(Concats, ShortRunsAreCopied) {
  Value* x = g.Input("x", {2, 4});
  g.Outputs({Times(g, g.Add(ConcatOp{1}, {Times(g, x, 2), Times(g, x, 3)}), 1)});
  Session session = Start();
  EXPECT_EQ(Read<float>(session.Run({{"x", Counting({2, 4})}})[0]), Multiples(2, 4, {2, 3}));
  EXPECT_EQ(Copies(session), 2);
}

// Steps on tensors of rank 3, of which many are Concats. All are exact in float16.
class RandomJoins {
 public:
  RandomJoins(TestGraph& g, unsigned seed) : g_(g), random_(seed) {
    values_.push_back(g.Input("x", {2, 4, 16}));
    for (int i = 0; i < 24; ++i) {
      Value* made = Step(values_[values_.size() - 1 - Below(std::min<int>(i + 1, 5))]);
      if (Size(made, 0) * Size(made, 1) * Size(made, 2) <= 4096) values_.push_back(made);
    }
  }

  // First a copy of each Concat and of some other values, made at the end. With `all`, every value
  // itself follows, and then none can be made in place.
  size_t AddOutputs(bool all) {
    Values outputs;
    for (Value* x : values_) {
      if (IsConcat(x) || Below(3) == 0 || x == values_.back()) outputs.push_back(Times(g_, x, 1));
    }
    const size_t count = outputs.size();
    if (all) outputs.insert(outputs.end(), values_.begin(), values_.end());
    g_.Outputs(outputs);
    return count;
  }

 private:
  static int64_t Size(const Value* x, int axis) { return x->shape()[axis].number().value_or(0); }
  static bool IsConcat(const Value* x) {
    return x->producer() != nullptr && x->producer()->As<ConcatOp>() != nullptr;
  }
  int Below(size_t count) { return static_cast<int>(random_() % count); }

  Value* Step(Value* x) {
    Builder& b = g_.builder;
    const int axis = Below(3);
    const int64_t size = Size(x, axis);
    switch (Below(10)) {
      case 0:
        return Must(b.Transpose(x, {1, 0, 2}));
      case 1:
        return Must(b.Reshape(x, {Size(x, 1), Size(x, 0), Size(x, 2)}));
      case 2:
        if (size == 1) return x;
        values_.push_back(Must(b.Slice(x, axis, 0, size / 2)));
        return g_.Add(ConcatOp{axis},
                      {values_.back(), Must(b.Slice(x, axis, size / 2, size)), Times(g_, x, -1)});
      case 3: {
        Floats last_rows(Size(x, 2) * 16);
        for (int i = 0; i < 16; ++i) last_rows[last_rows.size() - 1 - i] = 1;
        return g_.Add(MatMulOp{}, {x, g_.Weights({Size(x, 2), 16}, last_rows)});
      }
      case 4:
        return g_.Add(GatherOp{GatherMode::kSlices, 1}, {x, b.Integers({-1, 0, 0, -1})});
      case 5:
      case 6:
        return g_.Apply(Opcode::kAdd, {x, g_.Weights({1}, {static_cast<float>(1 + Below(60))})});
      default:
        return Join(x, axis);
    }
  }

  Value* Join(Value* x, int axis) {
    Values parts = {x};
    for (Value* other : values_) {
      const auto differs = [&](int i) { return i != axis && Size(other, i) != Size(x, i); };
      if (!differs(0) && !differs(1) && !differs(2) && Below(2) == 0) parts.push_back(other);
    }
    std::ranges::shuffle(parts, random_);
    return g_.Add(ConcatOp{axis}, parts);
  }

  TestGraph& g_;
  std::minstd_rand random_;
  Values values_;
};

TEST_P(Concats, RandomGraphsGiveWhatTheyDoWithCopies) {
  int64_t copies[2] = {};
  const std::string device = GetParam();
  // The simulated GPU scrambles all its memory around each step, which is slow.
  for (unsigned seed = 1; seed <= (device == "cpu" ? 500 : 25); ++seed) {
    std::vector<Floats> results[2];
    for (const bool all : {false, true}) {
      TestGraph random;
      const size_t count = RandomJoins(random, seed).AddOutputs(all);
      const std::string bytes = random.Bytes();
      const Precision precision = device == "gpu_fp16" ? Precision::kFp16 : Precision::kFp32;
      Session session(device == "cpu" ? LoadBytes(bytes) : LoadOnSimulatedGpu(bytes, precision));
      const NamedTensors y = session.Run({{"x", Counting({2, 4, 16})}});
      for (size_t i = 0; i < count; ++i) results[all].push_back(Read<float>(y[i]));
      copies[all] += Copies(session);
    }
    ASSERT_EQ(results[0], results[1]) << seed;
  }
  EXPECT_LT(copies[0], copies[1]);
}

INSTANTIATE_TEST_SUITE_P(Devices, Concats, testing::Values("cpu", "gpu_fp32", "gpu_fp16"));

}  // namespace
}  // namespace tiercel::test
