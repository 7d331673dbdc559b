#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <cmath>

#include "dnn/cuda/testing/described_gpu.h"
#include "dnn/cuda/testing/fixture.h"
#include "dnn/testing/catalogue.h"
#include "dnn/testing/checker.h"

namespace tiercel::cuda {
namespace {

using check::Case;
using check::Cases;
using check::Floats;
using check::List;
using check::Typed;
using testing::AnyOf;
using testing::Contains;
using testing::Each;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

// What reaches the paths that the common cases are too small for.
Cases LargerCases(Precision precision) {
  ProgramBuilder copy;
  copy.Input(0, DType::kFloat32);
  const check::Spec image = Floats({2, 9, 7, 48});
  return {
      {"transposed packs", precision, MapOp{copy.program()}, {image.Ordered({0, 3, 1, 2})}},
      {"transposed odd packs",
       precision,
       MapOp{copy.program()},
       {Floats({3, 35, 24}).Ordered({0, 2, 1}).StoredAs(DType::kFloat32)}},
      {"loose", precision, MapOp{copy.program()}, {Floats({2900, 49}).Within({2900, 50})}},
      {"long pixels",
       precision,
       ReduceOp{ReduceKind::kMean},
       {Floats({2, 70, 71, 24}), List({1, 2})}},
      {"long packs", precision, ReduceOp{ReduceKind::kMin}, {Floats({2, 100000}), List({1})}},
      {"zero point",
       precision,
       ConvOp{check::Sliding(1, 1), 1, {}, 131},
       {Typed(DType::kUint8, {1, 4, 5, 6}), Typed(DType::kInt8, {7, 3, 3, 6})}},
      {"long sum", precision, ReduceOp{ReduceKind::kMean}, {Floats({2, 70001}), List({1})}},
      {"long columns", precision, ReduceOp{ReduceKind::kMax}, {Floats({5003, 24}), List({0})}},
      {"long integers", precision, ReduceOp(), {Typed(DType::kInt32, {40000}), List({0})}},
      {"long rows", precision, NormOp{1, 1e-5f}, {Floats({2, 100003}).Between(1, 3)}},
      {"many columns", precision, SoftmaxOp{1}, {Floats({3, 150, 70})}},
      {"padded image", precision, PadOp(), {image, Floats({}), List({0, 1, 2, 0, 0, 2, 1, 0})}},
  };
}

Cases OrderingCases(Precision precision) {
  Cases cases;
  const check::Spec ties = Floats({3, 700}).Values({1, NAN, 0, -0.0, -INFINITY, 2.5, 1, -3, 0.5});
  for (const bool flag : {false, true}) {
    const auto top = [&](const check::Spec& x, int axis, int64_t k) {
      cases.push_back({"top " + std::to_string(k), precision, TopKOp{axis, flag}, {x, List({k})}});
    };
    for (const int64_t k : {1, 5, 300, 700}) top(ties, 1, k);
    top(Floats({2, 21, 50}), 1, 1);
    top(Floats({40, 3}), 0, 40);
    top(Floats({9001, 2}), 0, 100);
    top(Typed(DType::kInt64, {2, 500}), 1, 50);
    top(Typed(DType::kUint8, {2, 500}), 1, 3);
    const auto scan = [&](const check::Spec& x, int64_t axis, bool product) {
      cases.push_back({"scan", precision, ScanOp{product, flag}, {x, List({axis})}});
    };
    scan(Floats({3, 5001}), -1, false);
    scan(Floats({2, 37, 20}).Between(0.9, 1.1), 1, true);
    scan(Typed(DType::kInt64, {2, 13}), 1, false);
  }
  const auto scatter = [&](const char* name, ScatterOp op, const check::Spec& indices,
                           const Dims& updates) {
    cases.push_back({name, precision, op, {Floats({4, 5, 6}), indices, Floats(updates)}});
  };
  const auto indices = [](const Dims& shape) { return Typed(DType::kInt64, shape).Between(-4, 3); };
  scatter("elements", {false, 1}, indices({3, 9, 6}), {3, 9, 6});
  scatter("rows", {true}, indices({2, 15, 2}), {2, 15, 6});
  scatter("no updates", {true}, indices({0, 1}), {0, 5, 6});
  scatter("index too high", {true}, indices({1, 1}).Values({4}), {1, 5, 6});
  return cases;
}

Cases DetectionCases(Precision precision) {
  Cases cases;
  const check::Spec images = Floats({2, 9, 11, 6});
  const check::Spec boxes = Floats({13, 4}).Between(-2, 12);
  const check::Spec owners = Typed(DType::kInt64, {13}).Between(0, 1);
  for (const RoiKind kind : {RoiKind::kAverage, RoiKind::kMaxTerm, RoiKind::kMaxPixel}) {
    for (const int samples : {0, 2}) {
      cases.push_back(
          {"boxes", precision, RoiPoolOp{kind, 3, 2, samples}, {images, boxes, owners}});
    }
  }
  cases.push_back({"no such image", precision, RoiPoolOp(), {images, boxes, owners.Values({2})}});
  cases.push_back({"absurd box", precision, RoiPoolOp(), {images, boxes.Values({6e4}), owners}});
  const auto nms = [&](const check::Spec& scores, double limit, double floor, int64_t most) {
    cases.push_back({"keep " + std::to_string(most),
                     precision,
                     NmsOp(),
                     {Floats({scores.shape[0], scores.shape[2], 4}), scores,
                      Floats({}).Values({limit}), Floats({}).Values({floor}), List({most})}});
  };
  nms(Floats({2, 3, 700}), 0.5, -0.5, 1000);
  nms(Floats({1, 2, 600}), 0.75, -2, 300);
  nms(Floats({1, 2, 40}).Values({1, NAN, 0, -0.0, 1, -3, 0.5}), 0.25, -1, 7);
  nms(Floats({2, 1, 5}), 0.5, 2, 3);
  return cases;
}

Cases SignalAndTreeCases(Precision precision) {
  Cases cases = {{"odd", precision, DftOp{false}, {Floats({3, 2, 21, 2})}},
                 {"inverse", precision, DftOp{true}, {Floats({2, 400, 2})}},
                 {"single", precision, DftOp{false}, {Floats({1, 2})}}};
  const auto ensemble = [&](const char* name, Combine combine, std::vector<double> nodes) {
    cases.push_back({name,
                     precision,
                     TreesOp{combine},
                     {Floats({5, 3}).Values({0.5, NAN, -1, 0, 0.25, 1, -0.5}),
                      Typed(DType::kInt32, {300}).Between(-2, 2),
                      Typed(DType::kInt32, {3, 4}).Values(std::move(nodes)),
                      Floats({3}).Values({0, 0.25, -0.5}), Floats({4, 259}).Between(0.99, 1.01)}});
  };
  const std::vector<double> nodes = {0, kBelow | kEqualTo, 1,  2,   // Each is one node.
                                     1, kAbove | kMissing, -1, -2,  //
                                     2, kEqualTo,          -3, -4};
  for (const Combine combine : {Combine::kAdd, Combine::kMul, Combine::kMax, Combine::kMin}) {
    ensemble("trees", combine, nodes);
  }
  ensemble("no such feature", Combine::kAdd, {3, kBelow, -1, -1});
  ensemble("no such leaf", Combine::kAdd, {0, kBelow, -5, -5});
  return cases;
}

// Expects some algorithm to take each case, and all that do to be right.
void ExpectServed(check::Checker& checker, const Cases& cases) {
  const std::vector<check::Report> reports = checker.Expect(cases);
  for (size_t i = 0; i < cases.size(); ++i) {
    EXPECT_THAT(reports[i].accepted, Not(IsEmpty())) << cases[i].name;
  }
}

// The kernels that take any type and layout, and the vendor's libraries.
struct AlgorithmsTest : PrecisionTest {
  AlgorithmsTest()
      : PrecisionTest({"*.tiny", "*.generated", "matmul.plain", "conv.plain", "pool.plain",
                       "matmul.cublaslt*", "conv.cudnn*"}) {}
};

TEST_P(AlgorithmsTest, Instructions) {
  check::Checker checker(device());
  ExpectServed(checker, check::OpcodeCases(GetParam()));
}

TEST_P(AlgorithmsTest, Generated) {
  check::Checker checker(device());
  for (const auto family : {check::MapCases, check::ReduceCases, check::SoftmaxCases,
                            check::NormCases, check::MovementCases, check::PoolCases, LargerCases,
                            OrderingCases, DetectionCases, SignalAndTreeCases}) {
    ExpectServed(checker, family(GetParam()));
  }
  EXPECT_THAT(checker.Unexercised(), Each(AnyOf(StartsWith("matmul."), StartsWith("conv."))));
}

TEST_P(AlgorithmsTest, MatMul) {
  check::Checker checker(device());
  checker.Expect(check::MatMulCases(GetParam()));
  // A large K, which cuBLASLt splits.
  const Case large_k =
      check::MatMulCase(GetParam(), Floats({9, 8192}), Floats({8192, 40}).Constant(),
                        {.bias = true, .residual = true});
  EXPECT_THAT(checker.Expect(large_k).accepted, Contains("matmul.cublaslt"));
  EXPECT_THAT(checker.Unexercised("matmul."), IsEmpty());
}

TEST_P(AlgorithmsTest, Conv) {
  check::Checker checker(device());
  checker.Expect(check::ConvCases(GetParam()));
  for (const int64_t channels : {6, 1152}) {
    const Case squeeze = check::ConvCase(GetParam(), {3, 1, 1, channels}, 44, 1, 1, 1,
                                         {.bias = true, .activation = Activation::kSilu});
    EXPECT_THAT(checker.Expect(squeeze).accepted, Contains("conv.tiny"));
  }
  for (const bool residual : {false, true}) {
    Case relu = check::ConvCase(GetParam(), {2, 9, 9, 64}, 64, 3, 1, 1,
                                {1, true, residual, false, Activation::kClamp});
    EXPECT_THAT(checker.Expect(relu).accepted, Contains("conv.cudnn"));
    // cuDNN's fast engines keep NaN through a ReLU, but do not say so.
    relu.name += " of NaN";
    relu.steps[0].inputs[2] = relu.steps[0].inputs[2].Values({1, NAN, -1});
    checker.Expect(relu);
  }
  EXPECT_THAT(checker.Unexercised("conv."), IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Cuda, AlgorithmsTest,
                         testing::Values(Precision::kFp32, Precision::kTf32, Precision::kFp16,
                                         Precision::kBf16),
                         PrecisionName);

// The planner has these operators write straight into a Concat's result.
struct GapsTest : PrecisionTest {
  GapsTest() : PrecisionTest({"matmul.*", "conv.*", "gather.*"}) {}
};

TEST_P(GapsTest, EveryAlgorithmLeavesThemAlone) {
  const Cases cases = check::GapCases(GetParam());
  check::Checker checker(device());
  ExpectServed(checker, cases);
}

INSTANTIATE_TEST_SUITE_P(Cuda, GapsTest, testing::Values(Precision::kFp32, Precision::kFp16),
                         PrecisionName);

struct DriverTest : GpuTest {
  DriverTest() : GpuTest({"map.*"}) {}
};

TEST_F(DriverTest, GivesAWholeHopperItsClustersAndCompilesPtx) {
  const DeviceLimits& limits = device().limits();
  if (limits.capability != 90 || limits.multiprocessors < 100) GTEST_SKIP() << "needs a whole H100";
  EXPECT_EQ(limits.max_cluster_blocks, 8);
  // No GPU has capability 9.1, so NVRTC gives PTX for 9.0.
  const Result<Buffer> ptx =
      CompileForGpu("extern \"C\" __global__ void f() {}", {}, 91, device().host());
  ASSERT_TRUE(ptx.ok()) << ptx.status().message();
  EXPECT_THAT(reinterpret_cast<const char*>(ptx->data()), testing::HasSubstr(".target sm_90"));
  EXPECT_TRUE(device().functions().Load(ptx->data(), "f").ok());
}

// ---- With no GPU ----

// Chains every instruction that `type` has, as one kernel compiles much faster than fifty.
Case AllInstructions(DType type) {
  constexpr Opcode kOpcodes[] = {
#define TIERCEL_LIST_OPCODE(name, number, operands, operand_class) Opcode::k##name,
      TIERCEL_OPCODES(TIERCEL_LIST_OPCODE)
#undef TIERCEL_LIST_OPCODE
  };
  ProgramBuilder chain;
  int value = chain.Input(0, type);
  const int constant = chain.Constant(type, 1);
  for (const Opcode opcode : kOpcodes) {
    if (opcode <= Opcode::kSelect) continue;
    ProgramBuilder longer = chain;
    int next = longer.Apply(opcode, value, OperandCount(opcode) > 1 ? constant : 0);
    if (longer.program().back().type != type) next = longer.Apply(Opcode::kSelect, next, 0, value);
    if (!VerifyProgram(longer.program(), {&type, 1}).ok()) continue;
    chain = longer;
    value = next;
  }
  chain.Cast(value, DType::kInt16);
  return {NameOf(type), Precision::kFp32, MapOp{chain.program()}, {Typed(type, {9})}};
}

TEST(CompilingTest, EveryInstruction) {
  DescribedGpu gpu(Card::kH100, {"map.*"});
  check::Checker checker(gpu.device(), check::Mode::kPrepareOnly);
  ExpectServed(checker, {AllInstructions(DType::kFloat32), AllInstructions(DType::kFloat64),
                         AllInstructions(DType::kInt32), AllInstructions(DType::kUint8),
                         AllInstructions(DType::kBool)});
}

TEST(CompilingTest, EveryKernelOnTheOldestAndNewestCards) {
  for (const auto& [card, precision] :
       {std::pair(Card::kT4, Precision::kFp16), std::pair(Card::kRtx5090, Precision::kBf16)}) {
    DescribedGpu gpu(card, {"*.tiny", "*.generated", "matmul.plain", "conv.plain", "pool.plain"});
    check::Checker checker(gpu.device(), check::Mode::kPrepareOnly);
    Cases all = check::AllCases(precision);
    const Cases ordering = OrderingCases(precision);
    for (const Cases& more : {ordering, DetectionCases(precision), SignalAndTreeCases(precision)}) {
      all.insert(all.end(), more.begin(), more.end());
    }
    Cases one_of_each = {ordering[2], check::ConvCase(precision, {2, 1, 1, 6}, 9, 1)};
    for (const Algorithm& algorithm : gpu.device().algorithms()) {
      for (const Case& one : all) {
        const ScalarProgram* epilogue = EpilogueOf(one.steps[0].op());
        if (IdOf(one.steps[0].op()) != algorithm.op_id || (epilogue && !epilogue->empty()))
          continue;
        one_of_each.push_back(one);
        break;
      }
    }
    ExpectServed(checker, one_of_each);
    EXPECT_THAT(checker.Unexercised(), IsEmpty());
  }
}

}  // namespace
}  // namespace tiercel::cuda
