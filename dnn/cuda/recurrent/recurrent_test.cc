#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "dnn/cuda/testing/fixture.h"
#include "dnn/testing/catalogue.h"

namespace tiercel::cuda::recurrent {
namespace {

using check::RecurrentCase;
using testing::ElementsAre;
using enum Precision;
using enum RecurrentCell;

struct RecurrentTest : PrecisionTest {
  RecurrentTest() : PrecisionTest({"recurrent.*"}) {}
};

INSTANTIATE_TEST_SUITE_P(Gpu, RecurrentTest, testing::Values(kFp32, kFp16, kBf16), PrecisionName);

TEST_P(RecurrentTest, MatchesTheReference) {
  const Precision p = GetParam();
  Check(check::RecurrentCases(p),
        {RecurrentCase(p, {kLstm}, {2, 37, 2, 264}), RecurrentCase(p, {kGru}, {3, 2, 1, 552}),
         RecurrentCase(p, {kGru, true}, {40, 18, 1, 40})},
        OnTensorCores() ? "recurrent.mma" : "recurrent.simt");
}

TEST(DescribedGpuTest, RecurrentLayersUseTensorCoresWhereTheyCan) {
  const check::Cases cases = {RecurrentCase(kFp16, {kLstm}, {2, 200, 2, 64}),
                              RecurrentCase(kFp16, {kGru}, {2, 1, 1, 5}),
                              RecurrentCase(kFp32, {kRelu}, {2, 3, 1, 8})};
  EXPECT_THAT(Choices(Card::kH100, {"recurrent.*"}, cases),
              ElementsAre("recurrent.mma", "recurrent.simt", "recurrent.simt"));
  EXPECT_THAT(Choices(Card::kT4, {"recurrent.*"}, {cases[0]}), ElementsAre("recurrent.simt"));
}

}  // namespace
}  // namespace tiercel::cuda::recurrent
