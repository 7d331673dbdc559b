#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "dnn/cuda/testing/fixture.h"
#include "dnn/testing/catalogue.h"

namespace tiercel::cuda::reduce {
namespace {

using check::Floats;
using testing::ElementsAre;
using enum Precision;

struct ReduceTest : PrecisionTest {
  ReduceTest() : PrecisionTest({"reduce.*"}) {}
};

INSTANTIATE_TEST_SUITE_P(Gpu, ReduceTest, testing::Values(kFp32, kFp16, kBf16), PrecisionName);

TEST_P(ReduceTest, PixelSum) {
  const auto reduce = [&](ReduceKind kind, const Dims& shape, const Dims& axes) {
    return check::Case(DimsText(shape).c_str(), GetParam(), ReduceOp{kind},
                       {Floats(shape), check::List(axes)});
  };
  Check(check::ReduceCases(GetParam()), {reduce(ReduceKind::kMean, {3, 7, 7, 1288}, {1, 2})},
        "reduce.pixels");
  // In float32 these images are too large for one block each, so they need clusters.
  const bool has_clusters = device().capability() >= 90 && device().limits().max_cluster_blocks > 1;
  Check({},
        {reduce(ReduceKind::kMean, {2, 33, 31, 144}, {-2, 1}),
         reduce(ReduceKind::kSum, {9001, 8}, {0}).Into(check::Spec().StoredAs(DType::kFloat32))},
        has_clusters || GetParam() != kFp32 ? "reduce.pixels" : "reduce.generated");
}

TEST(DescribedGpuTest, ALargeImageGoesToTheGeneralReductionWhereThereAreNoClusters) {
  const check::Cases cases = {
      {"large", kFp32, ReduceOp{ReduceKind::kSum}, {Floats({9001, 8}), check::List({0})}}};
  EXPECT_THAT(Choices(Card::kH100, {"reduce.*"}, cases), ElementsAre("reduce.pixels"));
  EXPECT_THAT(Choices(Card::kA100, {"reduce.*"}, cases), ElementsAre("reduce.generated"));
}

TEST(DescribedGpuTest, TheOldestSumsPixels) {
  EXPECT_THAT(
      Choices(Card::kT4, {"reduce.pixels"},
              {{"mean", kFp16, ReduceOp{ReduceKind::kMean}, {Floats({99, 8}), check::List({0})}}}),
      ElementsAre("reduce.pixels"));
}

}  // namespace

}  // namespace tiercel::cuda::reduce
