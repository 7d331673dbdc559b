#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "dnn/core/groups.h"
#include "dnn/cuda/conv/mobile_block.h"
#include "dnn/cuda/testing/cases.h"
#include "dnn/cuda/testing/fixture.h"
#include "dnn/cuda/testing/quantized_cases.h"
#include "dnn/testing/catalogue.h"

namespace tiercel::cuda::conv {
namespace {

using check::Floats;
using testing::ElementsAre;
using enum DType;
using enum Precision;

template <BlockTiling kTiling>
Prepared Convolve(std::span<Problem> members) {
  return PrepareBlockWith(members, [](const BlockWork&) { return std::optional(kTiling); });
}

// The tilings that the heuristics keep for problems too large to check.
constexpr Offer<GroupAlgorithm> kForcedGroups[] = {
    {kMmaFamily,
     {"block.chunks", GroupKind::kInvertedResidual, Convolve<BlockTiling{2, 2, 2, 1, 1, 1}>}},
    {kMmaFamily,
     {"block.cluster", GroupKind::kInvertedResidual, Convolve<BlockTiling{1, 1, 2, 2, 2, 3}>}},
    {kMmaFamily,
     {"separable.chunks", GroupKind::kDepthwisePointwise, Convolve<BlockTiling{4, 1, 2, 2, 1, 1}>}},
};

struct ConvTest : PrecisionTest {
  ConvTest() : PrecisionTest(Selection({"conv.depthwise*", "block.*"}).With({}, kForcedGroups)) {}
};

INSTANTIATE_TEST_SUITE_P(Gpu, ConvTest, testing::Values(kFp32, kFp16, kBf16), PrecisionName);

TEST_P(ConvTest, Depthwise) {
  const check::Fused swish = {0.5, true, true, true, Activation::kHardSwish};
  Check(check::ConvCases(GetParam()),
        {check::ConvCase(GetParam(), {2, 35, 71, 55}, 55, 3, 1, 55, swish),
         check::ConvCase(GetParam(), {1, 100, 101, 55}, 55, 3, 2, 55),
         check::ConvCase(GetParam(), {1, 7, 7, 1200}, 1200, 5, 1, 1200, {.bias = true})},
        "conv.depthwise");
}

TEST_P(ConvTest, DepthwiseOnTensorCores) {
  if (!OnTensorCores()) GTEST_SKIP() << "this precision or GPU has none";
  const check::Fused residual = {1, true, true, true, Activation::kSilu};
  check::Case infinite = check::ConvCase(GetParam(), {1, 9, 9, 24}, 24, 5, 2, 24, {.bias = true});
  std::vector<double> values(997, 0.5);
  values[300] = INFINITY;
  values[901] = NAN;
  infinite.steps[0].inputs[0].values = values;
  Check({},
        {infinite,
         {"1-D",
          GetParam(),
          ConvOp{check::Sliding(1, 15, 1, 1), 40, {}},
          {Floats({2, 50, 40}), Floats({40, 31, 1}).Constant()}},
         check::ConvCase(GetParam(), {2, 30, 27, 144}, 144, 3, 1, 144, {.bias = true}),
         check::ConvCase(GetParam(), {3, 17, 19, 328}, 328, 7, 1, 328, residual),
         check::ConvCase(GetParam(), {9, 7, 7, 968}, 968, 5, 1, 968),
         check::ConvCase(GetParam(), {9, 19, 18, 240}, 240, 5, 2, 240)
             .Into(check::Spec().StoredAs(DType::kFloat32))},
        "conv.depthwise_mma");
}

TEST_P(ConvTest, Block) {
  if (!OnTensorCores()) GTEST_SKIP() << "blocks are fused only on tensor cores";
  const auto block = [&](const BlockShape& shape) { return BlockCase(GetParam(), shape); };
  Check(check::GroupCases(GetParam()),
        {block({{2, 37, 35, 16}, 96, 24, 2}), block({{1, 7, 7, 160}, 960, 160}),
         block({{1, 17, 20, 40}, 232, 40, 1, 5, Activation::kHardSwish}),
         block({{1, 11, 9, 8}, 72, 88, 2, 5, Activation::kSilu}),
         block({{1, 12, 12, 24}, 104, 8, 1, 3, Activation::kNone, 2})
             .Into(check::Spec().StoredAs(DType::kFloat32))},
        "block.inverted_residual");
  Check({},
        {block({{1, 40, 33, 32}, 0, 16}), block({{2, 9, 10, 104}, 0, 40, 3, 7, Activation::kGelu})},
        "block.separable");
}

struct QuantizedConvTest : GpuTest {
  QuantizedConvTest() : GpuTest({"conv.int8_mma", "conv.plain"}) {}
};

TEST_F(QuantizedConvTest, PadConvolutionsWithTheirZeroPoint) {
  ExpectAccepted(check::Checker(device()), "conv.int8_mma",
                 {QuantizedConv(kUint8, {2, 19, 17, 3}, 32, 7, 2, 114),
                  QuantizedConv(kInt8, {3, 9, 7, 48}, 70, 3, 1, -5),
                  QuantizedConv(kInt8, {2, 9, 7, 16}, 16, 1, 2, 0)});
}

TEST(DescribedGpuTest, DepthwiseFitsEachCard) {
  EXPECT_THAT(
      Choices(Card::kT4, {"conv.depthwise*"}, {check::ConvCase(kFp16, {1, 9, 9, 8}, 8, 3, 1, 8)}),
      ElementsAre("conv.depthwise"));
  EXPECT_THAT(
      Choices(Card::kH100, {"conv.depthwise*"}, {check::ConvCase(kFp16, {1, 9, 9, 8}, 8, 3, 1, 8)}),
      ElementsAre("conv.depthwise_mma"));
}

TEST(DescribedGpuTest, BlocksDoWithoutClusters) {
  EXPECT_THAT(Choices(Card::kA100, {"block.*"},
                      {BlockCase(kFp16, {{1, 7, 7, 64}, 384, 64}),
                       BlockCase(kBf16, {{1, 7, 7, 64}, 0, 32})}),
              ElementsAre("block.inverted_residual", "block.separable"));
}

TEST(DescribedGpuTest, TheOldestAndTheNewestConvolveBytes) {
  for (const Card card : {Card::kT4, Card::kRtx5090}) {
    EXPECT_THAT(
        Choices(card, {"conv.int8_mma"}, {QuantizedConv(kUint8, {2, 9, 7, 48}, 70, 3, 1, 5)}),
        ElementsAre("conv.int8_mma"));
  }
}

}  // namespace

}  // namespace tiercel::cuda::conv
