#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <optional>

#include "dnn/core/interrupt.h"
#include "dnn/cpu/algorithms.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/instruction_sets.h"
#include "dnn/cpu/simd/integer_gemm.h"
#include "dnn/cpu/simd/pair_gemm.h"
#include "dnn/cpu/testing/blocked_cases.h"
#include "dnn/cpu/testing/inner_product_cases.h"
#include "dnn/cpu/testing/integer_cases.h"
#include "dnn/cpu/testing/prepared_case.h"
#include "dnn/cpu/testing/typed_cases.h"
#include "dnn/testing/catalogue.h"
#include "dnn/testing/checker.h"

namespace tiercel::cpu {

namespace emulated {
extern const Microkernels kMicrokernels;
extern const IntegerGemm kIntegerGemm;
extern const PairGemm kPairGemm;
extern const InnerProductKernels kInnerProduct;
}  // namespace emulated

namespace {

using testing::AnyOf;
using testing::Contains;
using testing::Each;
using testing::EndsWith;

std::vector<InstructionSet> AllSets() {
  std::vector<InstructionSet> sets(InstructionSets().begin(), InstructionSets().end());
  sets.push_back({"avx512_shapes_emulated", &emulated::kMicrokernels, &emulated::kIntegerGemm,
                  &emulated::kPairGemm, [] { return true; }, &emulated::kInnerProduct});
  return sets;
}

// The first set with each version of those kernels.
template <class Kernels>
std::vector<InstructionSet> SetsByVersionOf(const Kernels* InstructionSet::* kernels) {
  std::vector<InstructionSet> sets = AllSets();
  std::erase_if(sets, [&](const InstructionSet& set) { return set.*kernels == nullptr; });
  sets.erase(std::ranges::unique(sets, {}, kernels).begin(), sets.end());
  return sets;
}

std::string SetName(const testing::TestParamInfo<InstructionSet>& info) { return info.param.name; }

class KernelsTest : public testing::TestWithParam<InstructionSet> {
 protected:
  void SetUp() override {
    if (!GetParam().runs_here()) GTEST_SKIP() << "this processor lacks " << GetParam().name;
  }

  void ExpectSameBitsOnAnyNumberOfThreads(const check::Cases& cases);

  Allocator host_;
  CpuDevice device_{host_, 3, GetParam(), Algorithms()};
};

TEST_P(KernelsTest, MatchTheReference) {
  check::Checker checker(device_);
  checker.Expect(check::AllCases(Precision::kFp32));
  for (const check::Report& report : checker.Expect(check::BlockMatMulCases(Precision::kFp32))) {
    EXPECT_FALSE(report.accepted.empty());
  }
  for (const check::Report& report : checker.Expect(check::LanguageModelCases(Precision::kFp32))) {
    EXPECT_FALSE(report.accepted.empty());
  }
  for (const auto cases : {check::GapCases, check::ParametricCases}) {
    for (const check::Report& report : checker.Expect(cases(Precision::kFp32))) {
      EXPECT_FALSE(report.accepted.empty());
    }
  }
  const check::Cases blocked = BlockedCases();
  const std::vector<check::Report> reports = checker.Expect(blocked);
  for (size_t i = 0; i < blocked.size(); ++i) {
    EXPECT_FALSE(reports[i].accepted.empty()) << blocked[i].name;
    if (blocked[i].name.starts_with("3x3")) {
      EXPECT_THAT(reports[i].accepted, Contains("conv.winograd")) << blocked[i].name;
    }
  }
  const check::Cases typed = TypedCases();
  const std::vector<check::Report> typed_reports = checker.Expect(typed);
  for (size_t i = 0; i < typed.size(); ++i) {
    EXPECT_FALSE(typed_reports[i].accepted.empty()) << typed[i].name;
  }
  EXPECT_THAT(checker.Unexercised(), Each(EndsWith("int8")));
}

TEST_P(KernelsTest, ReadNothingPastTheirOperands) {
  check::Cases cases = check::AllCases(Precision::kFp32);
  std::ranges::copy(check::BlockMatMulCases(Precision::kFp32), std::back_inserter(cases));
  std::ranges::copy(check::LanguageModelCases(Precision::kFp32), std::back_inserter(cases));
  std::ranges::copy(TypedCases(), std::back_inserter(cases));
  for (const check::Case& one : cases) {
    const Result<check::Sample> sample = check::Sample::Make(one);
    ASSERT_TRUE(sample.ok()) << one.name;
    if (sample->members().back().outputs[0].desc.elements() == 0) continue;
    PreparedCase prepared(device_, *sample);
    if (prepared.choice().prepared.kernel == nullptr) continue;
    // Some cases hold an index out of range.
    EXPECT_THAT(prepared.Run().code(), AnyOf(StatusCode::kOk, StatusCode::kInvalidArgument));
  }
}

TEST_P(KernelsTest, GiveUpOnALongRowOnceCancelled) {
  constexpr int64_t kLength = 1 << 20;
  constexpr float kUnwritten = 7;
  const std::vector<float> x(kLength, 1);
  Interrupt interrupt;
  const InterruptScope scope(&interrupt, InterruptScope::Role::kRunner);
  for (const bool cancelled : {false, true}) {
    if (cancelled) interrupt.Cancel();
    const auto expect = [&](float result, const auto& compute) {
      std::vector<float> y(kLength, kUnwritten);
      compute(y.data());
      EXPECT_FLOAT_EQ(y[kLength / 8], cancelled ? kUnwritten : result);
    };
    const Microkernels& simd = device_.simd();
    expect(1.0f / kLength,
           [&](float* y) { simd.softmax(x.data(), 1, nullptr, y, kLength, SoftmaxForm::kPlain); });
    expect(-std::log(float{kLength}),
           [&](float* y) { simd.softmax(x.data(), 1, nullptr, y, kLength, SoftmaxForm::kLog); });
    expect(0.5, [&](float* y) { simd.norm(x.data(), nullptr, nullptr, y, kLength, 3, false); });
  }
}

void KernelsTest::ExpectSameBitsOnAnyNumberOfThreads(const check::Cases& cases) {
  CpuDevice one_thread(host_, 1, GetParam(), Algorithms());
  CpuDevice many_threads(host_, 11, GetParam(), Algorithms());
  for (const check::Case& one : cases) {
    const Result<check::Sample> sample = check::Sample::Make(one);
    ASSERT_TRUE(sample.ok()) << one.name;
    PreparedCase alone(one_thread, *sample);
    PreparedCase shared(one.group ? device_ : many_threads, *sample);
    ASSERT_TRUE(alone.choice().prepared.kernel && shared.choice().prepared.kernel) << one.name;
    const Status ran = alone.Run();
    ASSERT_EQ(ran.code(), shared.Run().code()) << one.name;
    // Only cases for errors may fail.
    if (!ran.ok() && !check::Sample::Make(one)->Expected().ok()) continue;
    ASSERT_TRUE(ran.ok()) << one.name;
    EXPECT_TRUE(std::ranges::equal(alone.output(), shared.output())) << one.name;
  }
}

TEST_P(KernelsTest, GiveTheSameBitsOnAnyNumberOfThreads) {
  ExpectSameBitsOnAnyNumberOfThreads(BlockedCases());
  ExpectSameBitsOnAnyNumberOfThreads(TypedCases());
  ExpectSameBitsOnAnyNumberOfThreads(check::BlockMatMulCases(Precision::kFp32));
  ExpectSameBitsOnAnyNumberOfThreads(check::LanguageModelCases(Precision::kFp32));
}

class IntegerKernelsTest : public KernelsTest {};

TEST_P(IntegerKernelsTest, MatchTheReference) {
  check::Checker checker(device_);
  for (const check::Report& report : checker.Expect(IntegerCases())) {
    EXPECT_FALSE(report.accepted.empty());
  }
  EXPECT_THAT(checker.Unexercised(), Each(AnyOf(testing::Not(EndsWith("int8")),
                                                "conv.winograd_int8", "conv.depthwise_dots_int8")));
#ifdef __x86_64__
  EXPECT_EQ(checker.Unexercised("conv.winograd_int8").empty(),
            GetParam().integer_gemm->winograd != nullptr);
  EXPECT_EQ(checker.Unexercised("conv.depthwise_dots_int8").empty(),
            GetParam().integer_gemm->find_depthwise != nullptr);
#endif
}

TEST_P(IntegerKernelsTest, GiveTheSameBitsOnAnyNumberOfThreads) {
  ExpectSameBitsOnAnyNumberOfThreads(IntegerCases());
}

TEST_P(IntegerKernelsTest, MatchTheReferenceOnBlocksOfCodes) {
  check::Checker(device_).Expect(check::BlockMatMulCases(Precision::kFp32));
  check::Checker(device_).Expect(check::ExpertMatMulCases(Precision::kFp32));
}

TEST_P(IntegerKernelsTest, RoundEachRunToItsOwnScale) {
  std::vector<float> x(3 * kRoundedRun + 3);
  std::ranges::copy(std::vector{254.0f, -2.9f, 5.0f, 7.0f, -253.5f}, x.begin());
  x[kRoundedRun + 9] = 1e-42f;
  x[2 * kRoundedRun + 31] = -INFINITY;
  x.back() = -127.0f / 1024;
  RoundedRun runs[5];
  GetParam().integer_gemm->round_row(x.data(), std::ssize(x), runs, 5);
  // 127, -1, 2, 4 and -127.
  EXPECT_THAT(runs[0].words, testing::ElementsAre(0x0402ff7f, 0x81, 0, 0, 0, 0, 0, 0));
  EXPECT_EQ(runs[0].scale, 2);
  EXPECT_EQ(runs[0].sum, 10);
  EXPECT_EQ(runs[1].scale, 0);
  EXPECT_TRUE(std::isnan(runs[2].scale));
  EXPECT_EQ(runs[3].scale, 1.0f / 1024);
  EXPECT_EQ(runs[3].sum, x.back());
  EXPECT_EQ(runs[4].sum, 0);
}

// Each has one of the two 16-bit types.
std::vector<InstructionSet> PairSets() {
  std::vector<InstructionSet> sets = SetsByVersionOf(&InstructionSet::fp16_gemm);
  for (InstructionSet& set : sets) set.bf16_gemm = nullptr;
  for (InstructionSet set : SetsByVersionOf(&InstructionSet::bf16_gemm)) {
    set.fp16_gemm = nullptr;
    sets.push_back(set);
  }
  return sets;
}

std::string PairSetName(const testing::TestParamInfo<InstructionSet>& info) {
  return SetName(info) + (info.param.bf16_gemm != nullptr ? "_in_bf16" : "_in_fp16");
}

class PairKernelsTest : public KernelsTest {
 protected:
  static check::Cases LoweredCases(check::Cases cases = BlockedCases()) {
    const bool brain = GetParam().bf16_gemm != nullptr;
    return WithLoweredOperands(std::move(cases), brain ? Precision::kBf16 : Precision::kFp16);
  }
};

// Float16 holds these operands, but not their products.
TEST_P(PairKernelsTest, MatchTheReferenceBeyondTheRangeOfFloat16) {
  check::Cases cases;
  for (const double size : {0x1p-11, 0x1p-6, 128.0, 30000.0}) {
    for (const int64_t columns : {3, 7, 28, 33}) {
      cases.push_back(
          check::MatMulCase(Precision::kFp32, check::Floats({9, 203}).Between(-size, size),
                            check::Floats({203, columns}).Between(-size, size).Constant()));
    }
  }
  for (const check::Report& report : check::Checker(device_).Expect(LoweredCases(cases))) {
    EXPECT_THAT(report.accepted, Contains("matmul.packed"));
  }
}

// Sums that stayed in float16 would stop growing at 2,048.
TEST_P(PairKernelsTest, MatchTheReferenceOnLongSums) {
  const check::Case one =
      check::MatMulCase(Precision::kFp32, check::Floats({5, 9001}).Between(0, 2),
                        check::Floats({9001, 24}).Between(0, 2).Constant());
  EXPECT_THAT(check::Checker(device_).Expect(LoweredCases({one})[0]).accepted,
              Contains("matmul.packed"));
}

TEST_P(PairKernelsTest, MatchTheReference) {
  for (const check::Report& report : check::Checker(device_).Expect(LoweredCases())) {
    EXPECT_FALSE(report.accepted.empty());
  }
}

TEST_P(PairKernelsTest, GiveTheSameBitsOnAnyNumberOfThreads) {
  ExpectSameBitsOnAnyNumberOfThreads(LoweredCases());
}

class InnerProductKernelsTest : public KernelsTest {};

TEST_P(InnerProductKernelsTest, MatchTheReference) {
  for (const check::Report& report : check::Checker(device_).Expect(InnerProductCases())) {
    EXPECT_THAT(report.accepted, Contains(AnyOf("matmul.packed", "conv.direct")));
  }
}

// This also ends each operand against a page that cannot be read.
TEST_P(InnerProductKernelsTest, GiveTheSameBitsOnAnyNumberOfThreads) {
  ExpectSameBitsOnAnyNumberOfThreads(InnerProductCases());
}

INSTANTIATE_TEST_SUITE_P(Cpu, InnerProductKernelsTest,
                         testing::ValuesIn(SetsByVersionOf(&InstructionSet::inner_product)),
                         SetName);
INSTANTIATE_TEST_SUITE_P(Cpu, KernelsTest,
                         testing::ValuesIn(SetsByVersionOf(&InstructionSet::microkernels)),
                         SetName);
INSTANTIATE_TEST_SUITE_P(Cpu, IntegerKernelsTest,
                         testing::ValuesIn(SetsByVersionOf(&InstructionSet::integer_gemm)),
                         SetName);
INSTANTIATE_TEST_SUITE_P(Cpu, PairKernelsTest, testing::ValuesIn(PairSets()), PairSetName);

}  // namespace
}  // namespace tiercel::cpu
