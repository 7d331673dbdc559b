#include "lite/plan/kernel_memo.h"

#include <gtest/gtest.h>

namespace tiercel::lite {
namespace {

// A Norm with a scale, which is a constant unless `scale` is null.
struct NormStep {
  explicit NormStep(const float* scale, NormOp parameters = {.axis = 1, .epsilon = 1})
      : op(parameters) {
    operands[0].desc = operands[2].desc = TensorDesc::Dense(DType::kFloat32, {3, 2});
    operands[1].desc = TensorDesc::Dense(DType::kFloat32, {2});
    operands[1].constant = {scale, DType::kFloat32, 2};
  }
  Problem problem() { return {{}, op, Precision::kFp32, {operands, 2}, {operands + 2, 1}}; }

  Op op;
  Operand operands[3];
};

class KernelMemoTest : public testing::Test {
 protected:
  void Keep(NormStep step, bool suits_any_constants) {
    Choice choice;
    choice.prepared.suits_any_constants = suits_any_constants;
    ASSERT_TRUE(memo_.Keep(step.problem(), choice).ok());
  }
  bool Has(NormStep step) const { return memo_.Find(step.problem()) != nullptr; }

  static constexpr float kScale[] = {1, 2};
  static constexpr float kOtherScale[] = {3, 4};
  Allocator host_;
  KernelMemo memo_{host_};
};

TEST_F(KernelMemoTest, KeepsAKernelWithConstantsOnlyIfItSuitsOthers) {
  Keep(NormStep(kScale), false);
  EXPECT_FALSE(Has(NormStep(kOtherScale)));
  Keep(NormStep(kScale), true);
  EXPECT_TRUE(Has(NormStep(kOtherScale)));
}

// A kernel may read a constant before the one ahead of it has finished.
TEST_F(KernelMemoTest, TellsConstantsFromComputedTensors) {
  Keep(NormStep(kScale), true);
  EXPECT_FALSE(Has(NormStep(nullptr)));
}

TEST_F(KernelMemoTest, TellsNormsApartByEachParameter) {
  Keep(NormStep(nullptr), false);
  EXPECT_TRUE(Has(NormStep(nullptr)));
  EXPECT_FALSE(Has(NormStep(nullptr, {.axis = 0, .epsilon = 1})));
  EXPECT_FALSE(Has(NormStep(nullptr, {.axis = 1, .epsilon = 2})));
  EXPECT_FALSE(Has(NormStep(nullptr, {.axis = 1, .epsilon = 1, .center = false})));
}

}  // namespace
}  // namespace tiercel::lite
