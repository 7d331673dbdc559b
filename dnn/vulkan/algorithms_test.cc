#include <gmock/gmock.h>

#include <cmath>
#include <string>

#include "dnn/testing/catalogue.h"
#include "dnn/testing/checker.h"
#include "dnn/vulkan/fixture.h"

namespace tiercel::vulkan {
namespace {

using check::Cases;
using check::Floats;
using check::Spec;
using check::Typed;
using enum DType;

// Each keeps to what the real device has, so the kernels run as well as pass the limits.
struct Description {
  const char* name;
  void (*narrow)(Limits& limits);
};

void NarrowToPhone(Limits& limits, int threads) {
  limits.max_threads = std::min(limits.max_threads, threads);
  limits.max_groups = 65535;
  limits.shared_bytes = std::min<int64_t>(limits.shared_bytes, 32768);
  limits.max_buffer_range = Limits().max_buffer_range;
  limits.offset_alignment = std::max<int64_t>(limits.offset_alignment, 64);
  limits.push_words = 32;
  limits.submission_work = Limits().submission_work;
  limits.unified_memory = true;
  limits.matrix = {};
}

const Description kDescriptions[] = {
    // Many compute units favour small tiles and cuts along k, and one favours large tiles.
    {"desktop", [](Limits& limits) { limits.cores = 132, limits.unified_memory = false; }},
    {"one_core", [](Limits& limits) { limits.cores = 1, limits.unified_memory = false; }},
    {"adreno",
     [](Limits& limits) {
       NarrowToPhone(limits, 1024);
       limits.cores = 2;
       limits.int64 = limits.storage8 = limits.dot_product = false;
       limits.subgroup_size = 0;
     }},
    {"mali", [](Limits& limits) { NarrowToPhone(limits, 256), limits.cores = 10; }},
    {"least", [](Limits& limits) { limits = {}; }},
};

Cases TileCases(Precision precision) {
  const check::Fused fused = {.bias = true, .residual = true, .activation = Activation::kClamp};
  Cases cases;
  for (const auto& [m, k, n] : {std::array<int64_t, 3>{250, 72, 252},
                                {380, 40, 60},
                                {49, 1100, 70},
                                {500, 24, 16},
                                {3, 520, 1000},
                                {2, 77, 9}}) {
    cases.push_back(check::MatMulCase(precision, Floats({m, k}), Floats({k, n}).Constant(), fused));
  }
  cases.push_back(check::MatMulCase(precision, Floats({3, 9, 900}), Floats({3, 900, 10})));
  // Factors whose rows are adjacent, with tiles that reach past the last.
  const Spec turned = Floats({2, 136, 43}).Ordered({0, 2, 1});
  cases.push_back(check::MatMulCase(precision, turned, Floats({2, 43, 200})));
  cases.push_back(check::MatMulCase(precision, turned, Floats({43, 12})));
  cases.push_back(check::MatMulCase(precision, Floats({21, 700}), Floats({700, 24})));
  cases.push_back(check::ConvCase(precision, {1, 5, 5, 256}, 40, 3, 1, 2, fused));
  cases.push_back(check::ConvCase(precision, {2, 1, 1, 96}, 24, 1, 1, 1, fused));
  for (const DType a : {kUint8, kInt8}) {
    for (const DType b : {kUint8, kInt8}) {
      const std::string name = std::string(NameOf(a)) + " by " + NameOf(b);
      cases.push_back(
          {name, precision, MatMulOp(), {Typed(a, {37, 530}), Typed(b, {530, 21}).Constant()}});
      const int64_t depth = b == kInt8 ? 32 : 3;
      cases.push_back({name,
                       precision,
                       ConvOp{check::Sliding(1, 1), 1, {}, 117},
                       {Typed(a, {1, 6, 5, depth}), Typed(b, {12, 3, 3, depth}).Constant()}});
      cases.push_back({name + " depthwise",
                       precision,
                       ConvOp{check::Sliding(2, 1), depth, {}, 117},
                       {Typed(a, {1, 6, 5, depth}), Typed(b, {depth, 3, 3, 1}).Constant()}});
    }
  }
  return cases;
}

Cases OtherCases(Precision precision) {
  Cases cases;
  const auto map = [&](Opcode opcode, const Spec& x, const Spec& y) {
    ProgramBuilder p;
    p.Input(0, x.type);
    p.Input(1, y.type);
    p.Apply(opcode, 0, OperandCount(opcode) - 1);
    cases.push_back({NameOf(opcode), precision, MapOp{p.program()}, {x, y}});
  };
  const Spec angles = Floats({400}).Between(-6e4, 6e4);
  const Spec far = Floats({6}).Values({1e9, -3e20, 2e38, 0.74, 0.76, 1e-20});
  for (const Opcode opcode : {Opcode::kSin, Opcode::kCos, Opcode::kRem}) {
    map(opcode, angles, Floats({400}).Between(0.01, 3));
    if (precision == Precision::kFp32) map(opcode, far, Floats({1}).Values({0.3}));
  }
  for (const DType type : {kInt8, kUint16, kUint32, kUint64}) {
    for (const Opcode opcode : {Opcode::kDiv, Opcode::kMod, Opcode::kShiftRight, Opcode::kLess}) {
      map(opcode, Typed(type, {70}), Typed(type, {70}).Values({0, 1, -1, 2, -3, 7, 64}));
    }
  }
  for (const bool flag : {false, true}) {
    for (const int axis : {0, 1}) {
      const Spec x = Floats({37, 300}).Values({1, -INFINITY, 3, 3, -2, 0.5, -2});
      cases.push_back({"ties", precision, TopKOp{axis, flag}, {x, check::List({1})}});
      cases.push_back(
          {"NaN", precision, TopKOp{axis, flag}, {x.Values({NAN, 1, NAN}), check::List({1})}});
      cases.push_back(
          {"floats", precision, ScanOp{flag, axis == 0}, {Floats({9, 20}), check::List({axis})}});
      cases.push_back({"int64",
                       precision,
                       ScanOp{flag, axis == 1},
                       {Typed(kInt64, {9, 20}), check::List({axis})}});
    }
  }
  // Sequences long enough for their queries to go in blocks, with offsets that are out of range.
  for (const double offset : {-7.0, 45.0, 2e9}) {
    const Spec rows = Floats({40, 4, 16});
    cases.push_back({"a wrong offset",
                     precision,
                     PackedAttentionOp{{0.25}},
                     {rows, rows, rows, Typed(kInt32, {3}).Values({0, offset, 33})}});
  }
  const Spec wide = Floats({1, 6, 1, 512});
  cases.push_back({"wide heads", precision, AttentionOp{0.05f}, {wide, wide, wide}});
  return cases;
}

struct Family {
  const char* name;
  Cases (*make)(Precision precision);
};

const Family kFamilies[] = {{"map", check::MapCases},
                            {"opcodes", check::OpcodeCases},
                            {"matmul", check::MatMulCases},
                            {"blocks", check::BlockMatMulCases},
                            {"conv", check::ConvCases},
                            {"tiles", TileCases},
                            {"pool", check::PoolCases},
                            {"attention", check::AttentionCases},
                            {"reduce", check::ReduceCases},
                            {"softmax", check::SoftmaxCases},
                            {"norm", check::NormCases},
                            {"group_norm", check::GroupNormCases},
                            {"movement", check::MovementCases},
                            {"others", OtherCases},
                            {"recurrent", check::RecurrentCases},
                            {"block_gather", check::BlockGatherCases},
                            {"sequences", check::SequenceCases}};

bool IsLeftToTheHost(const check::Case& one, const std::string& reason) {
  const bool wide = std::ranges::any_of(one.steps[0].inputs,
                                        [](const Spec& input) { return SizeOf(input.type) == 8; });
  return IdOf(one.steps[0].op()) == NonZeroOp::kId || reason == "64-bit integers" ||
         reason == "this many operands" || (wide && reason == "wide integers") ||
         (reason == "this type" &&
          (wide || one.name.find("float64") != std::string::npos ||
           one.name.find("float8") != std::string::npos || one.steps[0].inputs[0].type == kInt32));
}

class Kernels : public testing::TestWithParam<std::tuple<Description, Precision, Family>> {};

size_t Setting(const char* name, size_t usual) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoul(text) : usual;
}

// TIERCEL_CHECK_EVERY=N takes one case in N, and different ones for each description and precision.
// So with 10, each case runs once. TIERCEL_CHECK_FIRST shifts the choice.
TEST_P(Kernels, MatchTheReference) {
  const auto& [description, precision, family] = GetParam();
  Allocator host;
  const Owned<VulkanDevice> device = OpenForTest(host, description.narrow);
  ASSERT_TRUE(device);
  const size_t every = Setting("TIERCEL_CHECK_EVERY", 1);
  size_t turn =
      Setting("TIERCEL_CHECK_FIRST", 0) +
      2 * (std::ranges::find(kDescriptions, description.name, &Description::name) - kDescriptions) +
      (precision == Precision::kFp16);
  Cases cases;
  for (const check::Case& one : family.make(precision)) {
    if (turn++ % every == 0) cases.push_back(one);
  }
  const std::vector<check::Report> reports = check::Checker(*device).Expect(cases);
  for (size_t i = 0; i < cases.size(); ++i) {
    if (!reports[i].accepted.empty()) continue;
    const std::string reason =
        reports[i].declined.empty() ? "" : reports[i].declined.rbegin()->second;
    EXPECT_TRUE(IsLeftToTheHost(cases[i], reason)) << cases[i].name << ": " << reason;
  }
}

INSTANTIATE_TEST_SUITE_P(Vulkan, Kernels,
                         testing::Combine(testing::ValuesIn(kDescriptions),
                                          testing::Values(Precision::kFp32, Precision::kFp16),
                                          testing::ValuesIn(kFamilies)),
                         [](const auto& test) {
                           return std::string(std::get<0>(test.param).name) + "_" +
                                  NameOf(std::get<1>(test.param)) + "_" +
                                  std::get<2>(test.param).name;
                         });

TEST(Algorithms, MeetTheSubgroupsThatLavapipeIsAskedFor) {
  const size_t bits = Setting("LP_NATIVE_VECTOR_WIDTH", 0);
  if (bits == 0) GTEST_SKIP() << "needs lavapipe";
  Allocator host;
  const Owned<VulkanDevice> device = OpenForTest(host);
  ASSERT_TRUE(device);
  EXPECT_EQ(device->limits().subgroup_size, bits / 32);
}

// A driver simplifies arithmetic on what it can prove constant, also after other instructions.
TEST(Algorithms, SpecialConstantsKeepTheirMeaning) {
  using enum Opcode;
  Allocator host;
  const Owned<VulkanDevice> device = OpenForTest(host);
  ASSERT_TRUE(device);
  const Spec x = Floats({9}).Values({2, -2, 0, -0.0, 1, 0.5, INFINITY, -INFINITY, NAN});
  Cases cases;
  for (const Opcode opcode : {kDiv, kMod, kRem, kMul, kPow}) {
    for (const double special : {0.0, -0.0, double{INFINITY}, double{NAN}}) {
      for (const bool is_first : {false, true}) {
        ProgramBuilder p;
        const int input = p.Input(0, kFloat32);
        const int constant = p.Apply(kNeg, p.Constant(kFloat32, -special));
        p.Apply(opcode, is_first ? constant : input, is_first ? input : constant);
        const std::string name = NameOf(opcode) + std::string(is_first ? " of " : " by ");
        cases.push_back(
            {name + std::to_string(special), Precision::kFp32, MapOp{p.program()}, {x}});
      }
    }
  }
  ProgramBuilder p;
  const int dividend = p.Input(0, kFloat32);
  p.Apply(kDiv, dividend, p.Input(1, kFloat32));
  cases.push_back({"huge divisors",
                   Precision::kFp32,
                   MapOp{p.program()},
                   {Floats({2}).Values({3e38, -1e38}), Floats({2}).Values({2e38, 3e38})}});
  for (const check::Report& report : check::Checker(*device).Expect(cases)) {
    EXPECT_FALSE(report.accepted.empty());
  }
}

TEST(Algorithms, LongSumsDoNotDriftOrHoldUpTheDevice) {
  Allocator host;
  const Owned<VulkanDevice> device = OpenForTest(
      host, [](Limits& limits) { limits.submission_work = int64_t{limits.cores} << 27; });
  ASSERT_TRUE(device);
  const auto mean = [](int64_t count) {
    return check::Case("mean", Precision::kFp32, ReduceOp{ReduceKind::kMean},
                       {Floats({count}).Values({0.1}), check::List({0})});
  };
  const std::vector<check::Report> reports =
      check::Checker(*device).Expect(Cases{mean(1 << 21), mean(3 << 20)});
  EXPECT_FALSE(reports[0].accepted.empty());
  EXPECT_EQ(reports[1].declined.at("reduce"), "so much work for one workgroup");
}

TEST(Algorithms, EachAcceptsACase) {
  Allocator host;
  const Owned<VulkanDevice> device = OpenForTest(host);
  ASSERT_TRUE(device);
  const Precision p = Precision::kFp16;
  Cases cases = {check::MatMulCase(p, Floats({2, 8}), Floats({8, 4}).Constant()),
                 check::BlockMatMulCase(p, {}, Floats({1, 32}), 4),
                 check::ConvCase(p, {1, 2, 2, 1}, 1, 1),
                 {"", p, IotaOp(), {check::List({3})}},
                 {"", p, ScanOp(), {Floats({3}), check::List({0})}},
                 {"", p, TopKOp(), {Floats({3}), check::List({1})}},
                 {"", p, ResampleOp(), {Floats({3}), Typed(kInt64, {2}), Floats({2, 2})}},
                 {"", p, GatherOp(), {Floats({3}), Typed(kInt32, {2}).Between(0, 2)}}};
  for (const auto make :
       {check::MapCases, check::PoolCases, check::AttentionCases, check::ReduceCases,
        check::SoftmaxCases, check::NormCases, check::GroupNormCases, check::MovementCases,
        check::BlockGatherCases, check::RecurrentCases}) {
    cases.push_back(make(p)[0]);
  }
  for (const check::Case& one : check::SequenceCases(p)) {
    if (IdOf(one.steps[0].op()) != IdOf(cases.back().steps[0].op())) cases.push_back(one);
  }
  check::Checker checker(*device);
  checker.Expect(cases);
  std::vector<std::string> unexercised = checker.Unexercised();
  if (device->limits().matrix.m == 0) {
    std::erase_if(unexercised, [](const std::string& name) { return name.ends_with(".matrices"); });
  }
  EXPECT_THAT(unexercised, testing::IsEmpty());
}

}  // namespace
}  // namespace tiercel::vulkan
