#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "dnn/cuda/testing/fixture.h"
#include "dnn/testing/catalogue.h"

namespace tiercel::cuda::attention {
namespace {

using enum Precision;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Not;

Selection ForLanguageModels() {
  return {"packed_attention.*", "paged_attention.*", "append_pages.*", "block_gather.*",
          "expert_matmul.*"};
}

struct SequencesTest : PrecisionTest {
  SequencesTest() : PrecisionTest(ForLanguageModels()) {}
};

INSTANTIATE_TEST_SUITE_P(Gpu, SequencesTest, testing::Values(kFp32, kFp16, kBf16), PrecisionName);

TEST_P(SequencesTest, MatchTheReference) {
  check::Checker checker(device());
  for (const check::Report& report : checker.Expect(check::LanguageModelCases(GetParam()))) {
    EXPECT_THAT(report.accepted, Not(IsEmpty()));
  }
  if (OnTensorCores()) {
    EXPECT_THAT(checker.Unexercised(), IsEmpty());
  }
}

// The first case of each operator, and the last of the experts.
check::Cases OneOfEach(Precision precision) {
  const check::Cases all = check::LanguageModelCases(precision);
  check::Cases cases;
  for (const uint16_t id : {PagedAttentionOp::kId, PackedAttentionOp::kId, AppendPagesOp::kId,
                            BlockGatherOp::kId, ExpertMatMulOp::kId}) {
    cases.push_back(*std::ranges::find(
        all, id, [](const check::Case& one) { return IdOf(one.steps[0].op()); }));
  }
  cases.push_back(all.back());
  return cases;
}

TEST(DescribedGpuTest, LongSequencesCompileForWarpGroups) {
  const check::Cases all = check::SequenceCases(kFp16);
  EXPECT_THAT(Choices(Card::kH100, {"*_attention.wgmma"}, {all[9], all[14]}),
              ElementsAre("paged_attention.wgmma", "packed_attention.wgmma"));
}

TEST(DescribedGpuTest, SequencesCompileForOldAndNewCards) {
  EXPECT_THAT(Choices(Card::kT4, ForLanguageModels(), OneOfEach(kFp16)),
              ElementsAre("paged_attention.simt", "packed_attention.simt", "append_pages.tokens",
                          "block_gather.units", "expert_matmul.warps", "expert_matmul.warps"));
  EXPECT_THAT(Choices(Card::kH100, ForLanguageModels(), OneOfEach(kBf16)),
              ElementsAre("paged_attention.clusters", "packed_attention.mma", "append_pages.tokens",
                          "block_gather.units", "expert_matmul.warps", "expert_matmul.warps"));
}

}  // namespace
}  // namespace tiercel::cuda::attention
