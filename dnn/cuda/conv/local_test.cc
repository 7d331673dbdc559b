#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "dnn/cuda/testing/described_gpu.h"
#include "dnn/cuda/testing/fixture.h"
#include "dnn/testing/catalogue.h"
#include "dnn/testing/checker.h"

namespace tiercel::cuda::conv {
namespace {

using check::LocalConvCase;
using testing::Contains;
using testing::ElementsAre;

constexpr check::Fused kFused = {.bias = true, .residual = true, .activation = Activation::kClamp};

// MegEngine's kernels keep the input plane in shared memory, which one of 100x100 outgrows.
check::Case LargePlane(Precision precision) {
  return LocalConvCase(precision, {2, 100, 100, 4}, {100, 100}, 4, 3, 1, 2, kFused);
}

class LocalConvTest : public GpuTest, public testing::WithParamInterface<Precision> {
 protected:
  LocalConvTest() : GpuTest({"local_conv.*"}) {}
};

TEST_P(LocalConvTest, MatchesTheReference) {
  const Precision precision = GetParam();
  if (!device().Supports(precision)) GTEST_SKIP() << "this GPU lacks the precision";
  check::Cases cases = {
      LargePlane(precision),
      // Large enough for strips of 8 rows, with a ragged last one, and of 4 with no slices.
      LocalConvCase(precision, {13, 30, 30, 4}, {30, 30}, 64, 3, 1, 1, kFused),
      LocalConvCase(precision, {3, 150, 150, 2}, {150, 150}, 6, 1, 1, 2),
  };
  for (const check::Report& report : check::Checker(device()).Expect(cases)) {
    EXPECT_THAT(report.accepted, ElementsAre("local_conv.registers", "local_conv.plain"));
  }
  // One image, whose channels are planes, under more weights than the second-level cache keeps.
  check::Case planes = LocalConvCase(precision, {1, 40, 41, 32}, {40, 41}, 32, 3, 1, 1, kFused);
  planes.steps[0].inputs[0] = planes.steps[0].inputs[0].Ordered({0, 3, 1, 2});
  EXPECT_THAT(check::Checker(device()).Expect(planes).accepted, Contains("local_conv.registers"));
  cases = check::LocalConvCases(precision);
  for (const check::Report& report : check::Checker(device()).Expect(cases)) {
    EXPECT_THAT(report.accepted, Contains("local_conv.plain"));
  }
}

INSTANTIATE_TEST_SUITE_P(Cuda, LocalConvTest,
                         testing::Values(Precision::kFp32, Precision::kFp16, Precision::kBf16),
                         [](const auto& info) { return std::string(NameOf(info.param)); });

TEST(LocalConvOnTheOldestGpu, TakesALargePlaneAndLeavesAHugeStrideToThePlainKernel) {
  DescribedGpu gpu(Card::kT4, {"local_conv.*"});
  const check::Cases cases = {
      LargePlane(Precision::kFp32),
      LocalConvCase(Precision::kFp32, {1, 3, 3, 4}, {1, 1}, 4, 3, 1 << 30, 2, kFused)};
  const auto reports = check::Checker(gpu.device(), check::Mode::kPrepareOnly).Expect(cases);
  EXPECT_THAT(reports[0].accepted, ElementsAre("local_conv.registers", "local_conv.plain"));
  EXPECT_THAT(reports[1].accepted, ElementsAre("local_conv.plain"));
}

}  // namespace
}  // namespace tiercel::cuda::conv
