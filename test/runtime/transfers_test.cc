#include <numeric>

#include "test/runtime/harness.h"

// Large inputs and outputs: their way to a GPU and back, and the memory that results lie in.

namespace tiercel::test {
namespace {

constexpr int64_t kMegabyte = (1 << 20) / sizeof(float);

class LargeTensors : public OnEachDevice {
 protected:
  LargeTensors() { g.Outputs({g.Apply(Opcode::kNeg, {g.Input("x", {-1})})}); }

  static Floats Negated(int64_t count) {
    Floats values(count);
    std::iota(values.begin(), values.end(), 0.0f);
    for (float& value : values) value = -value;
    return values;
  }
  static Tensor Run(Session& session, int64_t count) {
    return session.Run({{"x", Counting({count})}})[0].tensor;
  }
};
INSTANTIATE_TEST_SUITE_P(Devices, LargeTensors, testing::Values("cpu", "gpu_fp32"));

TEST_P(LargeTensors, ArriveWhole) {
  Session session = Start();
  for (const int64_t count : {kMegabyte / 4, 3 * kMegabyte + 1, kMegabyte - 1}) {
    EXPECT_TRUE(Read<float>({"", Run(session, count)}) == Negated(count)) << count;
  }
}

TEST_P(LargeTensors, PinnedOnesServeAsInputsAndOutputsAndOutliveTheModel) {
  Tensor y;
  {
    const Model model = Load();
    const Tensor x = model.CreatePinnedTensor(TIERCEL_FLOAT32, {kMegabyte});
    std::iota(x.data<float>(), x.data<float>() + kMegabyte, 0.0f);
    y = model.CreatePinnedTensor(TIERCEL_FLOAT32, {1});
    NamedTensors outputs = {{"y0", y}};
    Session(model).Run({{"x", x}}, outputs);
  }
  EXPECT_EQ(y.device(), "cpu");
  EXPECT_TRUE(Read<float>({"", y}) == Negated(kMegabyte));
}

TEST_P(LargeTensors, AFreedOutputsMemoryIsReusedAndALiveOnesIsNot) {
  const Model model = Load();
  Session session(model);
  const Tensor kept = Run(session, kMegabyte);
  const void* freed = Run(session, kMegabyte).raw_data();
  const size_t held = model.host_bytes();
  EXPECT_NE(freed, kept.raw_data());
  const Tensor next = Run(session, kMegabyte);
  EXPECT_EQ(next.raw_data(), freed);
  EXPECT_EQ(model.host_bytes(), held);
}

TEST_P(LargeTensors, OnlyAFewFreedOutputsAreKeptUntilMemoryIsReleased) {
  const Model model = Load();
  Session session(model);
  std::vector<Tensor> results;
  for (int i = 0; i < 8; ++i) results.push_back(Run(session, kMegabyte));
  const size_t peak = model.host_bytes();
  results.clear();
  EXPECT_EQ(peak - model.host_bytes(), 6 << 20);
  session.ReleaseMemory();
  EXPECT_LT(model.host_bytes(), 1 << 20);
}

TEST(KeptOutputs, GiveWayUnderALimit) {
  TestGraph g;
  Value* x = g.Input("x", {-1});
  Value* negated = g.Apply(Opcode::kNeg, {x});
  g.Outputs({g.Apply(Opcode::kAbs, {x}), g.Add(ReduceOp{}, {negated, g.builder.Integers({0})})});
  ModelOptions options;
  options.host_memory_limit = 5 << 20;
  Session session(LoadBytes(g.Bytes(), options));
  // The first makes an output of 4 MB, and the second needs an arena of that size.
  for (const char* wanted : {"y0", "y1"}) {
    NamedTensors outputs = {{wanted, {}}};
    EXPECT_NO_THROW(session.Run({{"x", Counting({4 * kMegabyte})}}, outputs)) << wanted;
  }
}

}  // namespace
}  // namespace tiercel::test
