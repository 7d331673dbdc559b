#include "dnn/cuda/attention/attention.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "dnn/core/groups.h"
#include "dnn/cuda/attention/sm90_attention.h"
#include "dnn/cuda/testing/cases.h"
#include "dnn/cuda/testing/fixture.h"
#include "dnn/cuda/testing/quantized_cases.h"
#include "dnn/testing/catalogue.h"

namespace tiercel::cuda::attention {
namespace {

using check::Floats;
using check::Step;
using testing::ElementsAre;
using enum DType;
using enum Precision;

// All but the kernel for decoding.
Selection General() {
  return {"attention.wgmma", "attention.mma", "attention.float32_mma", "attention.simt"};
}

template <AttentionTiling kTiling>
Prepared Attend(Problem& problem) {
  return PrepareMmaAttentionWith(problem, kTiling);
}

// On so few blocks that each walks over several items.
template <int kGroups, int kWarpRows>
Prepared AttendInGroups(Problem& problem) {
  const bool has_large_heads = std::max(problem.input(0).shape[3], problem.input(2).shape[3]) > 64;
  return PrepareSm90AttentionWith(problem, {kGroups, has_large_heads ? 64 : 128, kWarpRows}, 2);
}

// The tilings that the heuristics keep for problems too large to check.
constexpr Offer<Algorithm> kForced[] = {
    {kHopperFamily, {"attention.in_groups", AttentionOp::kId, AttendInGroups<3, 16>}},
    {kHopperFamily, {"attention.in_halves", AttentionOp::kId, AttendInGroups<1, 8>}},
    {kMmaFamily, {"attention.by_rows", AttentionOp::kId, Attend<AttentionTiling{4, 1, 1, 64}>}},
};

struct AttentionTest : PrecisionTest {
  AttentionTest() : PrecisionTest(General().With(kForced)) {}
};

INSTANTIATE_TEST_SUITE_P(Gpu, AttentionTest, testing::Values(kFp32, kFp16, kBf16), PrecisionName);

TEST_P(AttentionTest, Attention) {
  Check(check::AttentionCases(GetParam()), {AttentionCase(GetParam(), {1, 35, 40, 1, 1, 300})},
        "attention.simt");
}

TEST_P(AttentionTest, AttentionOverManyTiles) {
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

TEST_P(AttentionTest, Float32OnTensorCores) {
  if (GetParam() != kFp32 || !kHopperFamily.Serves(device().capability())) {
    GTEST_SKIP() << "the kernel serves float32 on Hopper";
  }
  const check::Spec x = Floats({1, 37, 2, 8});
  check::Cases cases = {AttentionCase(kFp32, {2, 131, 97, 4, 2, 128, true, true})};
  for (const double special : {INFINITY, NAN}) {
    std::vector<double> values(37 * 2 * 8, 0.3);
    values[100] = special;
    cases.emplace_back("in the values", kFp32, AttentionOp{0.3f},
                       std::vector{x, x, x.Values(values)});
    cases.emplace_back("in the keys", kFp32, AttentionOp{-0.3f},
                       std::vector{x.Between(0.1, 1), x.Values(values), x});
  }
  Check({}, cases, "attention.float32_mma");
}

TEST_P(AttentionTest, AttentionInSlicesOfLargeHeads) {
  const bool fits = OnTensorCores() && device().limits().opt_in_shared_bytes > 160 << 10;
  Check({},
        {AttentionCase(GetParam(), {2, 70, 150, 1, 1, 512}),
         AttentionCase(GetParam(), {1, 3, 600, 2, 1, 384, true, true}),
         AttentionCase(GetParam(), {1, 1100, 45, 1, 1, 512, true})},
        fits ? "attention.mma" : "attention.simt");
}

struct FewQueriesTest : PrecisionTest {
  FewQueriesTest() : PrecisionTest({"attention.few_queries"}) {}
};

INSTANTIATE_TEST_SUITE_P(Gpu, FewQueriesTest, testing::Values(kFp32, kFp16, kBf16), PrecisionName);

// Over a float32 KV cache with spare capacity, as a Session keeps it.
check::Case KvCacheCase(Precision precision, int64_t batch, int64_t queries, int64_t keys,
                        int64_t head_size, bool causal) {
  const check::Spec cache =
      Floats({batch, keys, 3, head_size})
          .Strided({3 * (keys + 5) * head_size, head_size, (keys + 5) * head_size, 1})
          .StoredAs(DType::kFloat32);
  const check::Spec mask = Floats({batch, 1, 1, keys}).Values({0, 0.5, -INFINITY, 0, -2});
  return {"a cache of " + std::to_string(keys),
          precision,
          AttentionOp{0.3f, causal},
          {Floats({batch, queries, 9, head_size}), cache, cache, mask}};
}

TEST_P(FewQueriesTest, ReadsAKvCache) {
  const Precision p = GetParam();
  check::Checker(device()).Expect(check::AttentionCases(p));
  Check({},
        {KvCacheCase(p, 1, 1, 131, 64, false), KvCacheCase(p, 1, 3, 1301, 40, true),
         KvCacheCase(p, 23, 1, 150, 16, true), KvCacheCase(p, 1, 1, 1100, 136, false),
         KvCacheCase(p, 1, 4, 2, 256, true)},
        "attention.few_queries");
}

struct QuantizedAttentionTest : GpuTest {
  QuantizedAttentionTest() : GpuTest({"attention.wgmma_to_8_bits"}) {}
};

// Each query scores one key so far above the others that it gives that key's value.
Step ExactAttention(int64_t batch) {
  std::vector<double> one_hot(40 * 2 * 40);
  for (int row = 0; row < 40 * 2; ++row) one_hot[row * 40 + row / 2] = 16;
  const check::Spec keys = Floats({batch, 40, 2, 40}).Values(one_hot);
  return {AttentionOp(), {keys, keys, Floats({batch, 40, 2, 40}).Between(-5, 5)}};
}

TEST_F(QuantizedAttentionTest, QuantizeWhatAttentionMakes) {
  if (!kHopperFamily.Serves(device().capability())) GTEST_SKIP() << "the kernel serves Hopper";
  ExpectAccepted(check::Checker(device()), "attention.wgmma_to_8_bits",
                 {ThenQuantize(GroupKind::kQuantizedResult, ExactAttention(1), kUint8),
                  ThenQuantize(GroupKind::kQuantizedResult, ExactAttention(2), kFloat8E4M3Fn),
                  ThenQuantize(GroupKind::kQuantizedResult, ExactAttention(40), kFloat8E4M3Fn)});
}

TEST(DescribedGpuTest, AttentionFitsEachCard) {
  EXPECT_THAT(Choices(Card::kT4, General(), {AttentionCase(kFp16, {1, 9, 9, 2, 2, 512, true})}),
              ElementsAre("attention.simt"));
  EXPECT_THAT(Choices(Card::kH100, General(), {AttentionCase(kFp16, {1, 40, 40, 2, 2, 32, true})}),
              ElementsAre("attention.wgmma"));
}

TEST(DescribedGpuTest, OnlyHopperTakesFloat32ToTensorCores) {
  const check::Cases cases = {AttentionCase(kFp32, {1, 70, 70, 4, 2, 64, true, true}),
                              AttentionCase(kFp32, {1, 70, 70, 2, 2, 20})};
  EXPECT_THAT(Choices(Card::kH100, General(), cases),
              ElementsAre("attention.float32_mma", "attention.simt"));
  EXPECT_THAT(Choices(Card::kRtx4090, General(), {cases[0]}), ElementsAre("attention.simt"));
}

TEST(DescribedGpuTest, LargeHeadsFitLittleSharedMemory) {
  EXPECT_THAT(
      Choices(Card::kRtx4090, General(), {AttentionCase(kBf16, {1, 9, 9, 2, 1, 256, true, true})}),
      ElementsAre("attention.mma"));
}

TEST(DescribedGpuTest, TheOldestTakesAnyKvCache) {
  EXPECT_THAT(
      Choices(Card::kT4, {"attention.few_queries"}, {KvCacheCase(kFp16, 1, 1, 131, 64, false)}),
      ElementsAre("attention.few_queries"));
}

TEST(DescribedGpuTest, HopperQuantizesWhatAttentionMakes) {
  EXPECT_THAT(
      Choices(Card::kH100, {"attention.*"},
              {ThenQuantize(GroupKind::kQuantizedResult, ExactAttention(1), kFloat8E4M3Fn)}),
      ElementsAre("attention.wgmma_to_8_bits"));
}

}  // namespace

}  // namespace tiercel::cuda::attention
