#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "dnn/core/groups.h"
#include "dnn/cuda/kernels/attention.h"
#include "dnn/cuda/kernels/block.h"
#include "dnn/cuda/kernels/catalog.h"
#include "dnn/cuda/kernels/group_attention.h"
#include "dnn/cuda/kernels/testing/cases.h"
#include "dnn/cuda/testing/described_gpu.h"
#include "dnn/cuda/testing/fixture.h"
#include "dnn/testing/checker.h"

namespace tiercel::cuda::kernels {
namespace {

using check::Floats;
using testing::Contains;
using testing::ElementsAre;
using enum Precision;

template <AttentionTiling kTiling>
Prepared Attend(Problem& problem) {
  return PrepareMmaAttentionWith(problem, kTiling);
}

// On so few blocks that each walks over several items.
template <int kGroups, int kWarpRows>
Prepared AttendInGroups(Problem& problem) {
  const bool deep = std::max(problem.input(0).shape[3], problem.input(2).shape[3]) > 64;
  return PrepareGroupAttentionWith(problem, {kGroups, deep ? 64 : 128, kWarpRows}, 2);
}

template <BlockTiling kTiling>
Prepared Convolve(std::span<Problem> members) {
  return PrepareBlockWith(members, [](const BlockWork&) { return std::optional(kTiling); });
}

// The tilings that the heuristics keep for problems too large to check.
constexpr Offer<Algorithm> kForced[] = {
    {kHopperFamily, {"attention.in_groups", AttentionOp::kId, AttendInGroups<3, 16>}},
    {kHopperFamily, {"attention.in_halves", AttentionOp::kId, AttendInGroups<1, 8>}},
    {kMmaFamily, {"attention.by_rows", AttentionOp::kId, Attend<AttentionTiling{4, 1, 1, 64}>}},
};
constexpr Offer<GroupAlgorithm> kForcedGroups[] = {
    {kMmaFamily,
     {"block.chunks", GroupKind::kInvertedResidual, Convolve<BlockTiling{2, 2, 2, 1, 1, 1}>}},
    {kMmaFamily,
     {"block.cluster", GroupKind::kInvertedResidual, Convolve<BlockTiling{1, 1, 2, 2, 2, 3}>}},
    {kMmaFamily,
     {"separable.chunks", GroupKind::kDepthwisePointwise, Convolve<BlockTiling{4, 1, 2, 2, 1, 1}>}},
};
constexpr Catalog kForcedCatalog = {.algorithms = kForced, .group_algorithms = kForcedGroups};

class KernelsTest : public GpuTest, public testing::WithParamInterface<Precision> {
 protected:
  KernelsTest() : GpuTest({&kCatalog, &kForcedCatalog}) {}

  void SetUp() override {
    GpuTest::SetUp();
    if (IsSkipped() || HasFailure()) return;
    if (!device().Supports(GetParam())) GTEST_SKIP() << "this GPU lacks the precision";
  }

  bool OnTensorCores() { return GetParam() != kFp32 && kMmaFamily.Serves(device().capability()); }

  // `algorithm` must accept each of `own`.
  void Check(const check::Cases& common, const check::Cases& own, const std::string& algorithm) {
    check::Cases cases = own;
    cases.insert(cases.end(), common.begin(), common.end());
    const std::vector<check::Report> reports = check::Checker(device()).Expect(cases);
    for (size_t i = 0; i < own.size(); ++i) {
      EXPECT_THAT(reports[i].accepted, Contains(algorithm)) << own[i].name;
    }
  }
};

TEST_P(KernelsTest, Attention) {
  Check(check::AttentionCases(GetParam()), {AttentionCase(GetParam(), {1, 35, 40, 1, 1, 300})},
        "attention.simt");
}

TEST_P(KernelsTest, AttentionOverManyTiles) {
  constexpr AttentionShape kShapes[] = {{1, 197, 197, 2, 2, 64},
                                        {2, 128, 128, 2, 2, 64, true},
                                        {1, 40, 530, 1, 1, 64, true},
                                        {1, 300, 300, 1, 1, 32, true, true},
                                        {1, 90, 20, 1, 1, 32, true, true},
                                        {2, 1, 700, 9, 3, 64, true, true},
                                        {1, 3, 2700, 3, 1, 64, true, true},
                                        {1, 50, 150, 9, 3, 64, true, true},
                                        {1, 33, 77, 2, 2, 40},
                                        {3, 100, 90, 7, 7, 32, true, true},
                                        {1, 200, 720, 2, 2, 64},
                                        {1, 20, 150, 1, 1, 256}};
  check::Cases cases;
  for (const AttentionShape& shape : kShapes) cases.push_back(AttentionCase(GetParam(), shape));
  cases.emplace_back("narrow values, a bias for each head", GetParam(), AttentionOp{-0.2f},
                     std::vector{Floats({1, 19, 4, 96}), Floats({1, 45, 2, 96}),
                                 Floats({1, 45, 2, 24}), Floats({1, 4, 1, 45})});
  Check({}, cases, OnTensorCores() ? "attention.mma" : "attention.simt");
}

TEST_P(KernelsTest, Norm) {
  check::Cases cases;
  for (const int64_t width : {2, 96, 130, 1032, 16384}) {
    cases.push_back(NormCase(GetParam(), 9, width));
  }
  cases.emplace_back("first token", GetParam(), NormOp{1, 1e-5f},
                     std::vector{Floats({5, 96}).Within({5, 960})});
  Check(check::NormCases(GetParam()), cases, "norm.registers");
}

TEST_P(KernelsTest, Pool) {
  const PoolOp largest = {check::Sliding(2, 1), PoolKind::kMax, {3, 3}};
  const PoolOp average = {check::Sliding(1, 1), PoolKind::kAverage, {3, 3}};
  // With odd channels, few elements make enough threads for each to take several pixels.
  Check(check::PoolCases(GetParam()),
        {{"NaN", GetParam(), largest, {Floats({1, 9, 9, 8}).Values({1, -2, 0, NAN, 3, 4, 5})}},
         {"large", GetParam(), largest, {Floats({1, 100, 101, 55})}},
         {"large average", GetParam(), average, {Floats({1, 70, 71, 55})}}},
        "pool.planes");
}

TEST_P(KernelsTest, PixelSum) {
  const auto reduce = [&](ReduceKind kind, const Dims& shape, const Dims& axes) {
    return check::Case(DimsText(shape).c_str(), GetParam(), ReduceOp{kind},
                       {Floats(shape), check::List(axes)});
  };
  Check(check::ReduceCases(GetParam()),
        {reduce(ReduceKind::kMean, {3, 7, 7, 1288}, {1, 2}),
         reduce(ReduceKind::kMean, {2, 33, 31, 144}, {-2, 1}),
         reduce(ReduceKind::kSum, {9001, 8}, {0}).Into(check::Spec().StoredAs(DType::kFloat32))},
        "reduce.pixels");
}

TEST_P(KernelsTest, Depthwise) {
  const check::Fused swish = {0.5, true, true, true, Activation::kHardSwish};
  Check(check::ConvCases(GetParam()),
        {check::ConvCase(GetParam(), {2, 35, 71, 55}, 55, 3, 1, 55, swish),
         check::ConvCase(GetParam(), {1, 100, 101, 55}, 55, 3, 2, 55),
         check::ConvCase(GetParam(), {1, 7, 7, 1200}, 1200, 5, 1, 1200, {.bias = true})},
        "conv.depthwise");
}

TEST_P(KernelsTest, DepthwiseOnTensorCores) {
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

TEST_P(KernelsTest, Block) {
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

INSTANTIATE_TEST_SUITE_P(Gpu, KernelsTest, testing::Values(kFp32, kFp16, kBf16),
                         [](const auto& info) { return std::string(NameOf(info.param)); });

// The algorithm that each case gets on that card. Whatever accepts a case is also compiled.
std::vector<std::string> Choices(Card card, const check::Cases& cases) {
  DescribedGpu gpu(card, {&kCatalog});
  std::vector<std::string> choices;
  for (const check::Report& report :
       check::Checker(gpu.device(), check::Mode::kPrepareOnly).Expect(cases)) {
    choices.push_back(report.accepted.empty() ? "" : report.accepted[0]);
  }
  return choices;
}

TEST(DescribedGpuTest, TheOldestGetsSimtKernels) {
  const PoolOp pool = {check::Sliding(2, 1), PoolKind::kMax, {3, 3}};
  EXPECT_THAT(
      Choices(Card::kT4,
              {AttentionCase(kFp16, {1, 9, 9, 2, 2, 512, true}),
               NormCase(kFp16, 9, 4096),
               {"mean", kFp16, ReduceOp{ReduceKind::kMean}, {Floats({99, 8}), check::List({0})}},
               {"pool", kFp16, pool, {Floats({1, 9, 9, 8})}},
               check::ConvCase(kFp16, {1, 9, 9, 8}, 8, 3, 1, 8)}),
      ElementsAre("attention.simt", "norm.registers", "reduce.pixels", "pool.planes",
                  "conv.depthwise"));
}

TEST(DescribedGpuTest, BlocksDoWithoutClusters) {
  EXPECT_THAT(Choices(Card::kA100, {BlockCase(kFp16, {{1, 7, 7, 64}, 384, 64}),
                                    BlockCase(kBf16, {{1, 7, 7, 64}, 0, 32})}),
              ElementsAre("block.inverted_residual", "block.separable"));
}

TEST(DescribedGpuTest, HopperGetsItsOwnKernels) {
  EXPECT_THAT(Choices(Card::kH100, {AttentionCase(kFp16, {1, 40, 40, 2, 2, 32, true}),
                                    check::ConvCase(kFp16, {1, 9, 9, 8}, 8, 3, 1, 8)}),
              ElementsAre("attention.wgmma", "conv.depthwise_mma"));
}

TEST(DescribedGpuTest, DeepHeadsFitLittleSharedMemory) {
  EXPECT_THAT(Choices(Card::kRtx4090, {AttentionCase(kBf16, {1, 9, 9, 2, 1, 256, true, true})}),
              ElementsAre("attention.mma"));
}

}  // namespace
}  // namespace tiercel::cuda::kernels
