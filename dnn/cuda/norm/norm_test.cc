#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "dnn/core/groups.h"
#include "dnn/cuda/testing/cases.h"
#include "dnn/cuda/testing/fixture.h"
#include "dnn/cuda/testing/quantized_cases.h"
#include "dnn/testing/catalogue.h"

namespace tiercel::cuda::norm {
namespace {

using check::Floats;
using check::Step;
using testing::ElementsAre;
using enum DType;
using enum Precision;

struct NormTest : PrecisionTest {
  NormTest() : PrecisionTest({"norm.registers"}) {}
};

INSTANTIATE_TEST_SUITE_P(Gpu, NormTest, testing::Values(kFp32, kFp16, kBf16), PrecisionName);

TEST_P(NormTest, Norm) {
  check::Cases cases;
  for (const int64_t width : {2, 96, 130, 1032, 16384}) {
    cases.push_back(NormCase(GetParam(), 9, width));
  }
  cases.emplace_back("first token", GetParam(), NormOp{1, 1e-5f},
                     std::vector{Floats({5, 96}).Within({5, 960})});
  Check(check::NormCases(GetParam()), cases, "norm.registers");
}

struct GroupNormTest : PrecisionTest {
  GroupNormTest() : PrecisionTest({"group_norm*"}) {}
};

INSTANTIATE_TEST_SUITE_P(Gpu, GroupNormTest, testing::Values(kFp32, kFp16, kBf16), PrecisionName);

// SiLU of the norm times a scale for each channel, plus `addend`.
check::Case ThenSilu(Precision precision, const Dims& x, int64_t groups,
                     const check::Spec& addend) {
  ProgramBuilder p;
  const int normal = p.Input(0, kFloat32);
  const int scaled = p.Apply(Opcode::kMul, normal, p.Input(1, kFloat32));
  p.Apply(Opcode::kSilu, p.Apply(Opcode::kAdd, scaled, p.Input(2, kFloat32)));
  return {std::string(DimsText(x).c_str()) + " plus " + DimsText(addend.shape).c_str(),
          precision,
          GroupKind::kGroupNormMap,
          {{GroupNormOp{groups, 1e-5f}, {Floats(x)}},
           {MapOp{p.program()}, {Floats({x.back()}).Constant(), addend}}}};
}

TEST_P(GroupNormTest, Alone) {
  check::Cases cases = check::GroupNormCases(GetParam());
  cases.push_back({"many blocks", GetParam(), GroupNormOp{32, 1e-5f}, {Floats({1, 20011, 32})}});
  ExpectAccepted(check::Checker(device()), "group_norm.tiles", cases);
}

TEST_P(GroupNormTest, WithItsMap) {
  const Dims x = {2, 30, 31, 80};
  ExpectAccepted(
      check::Checker(device()), "group_norm_map.tiles",
      {ThenSilu(GetParam(), x, 8, Floats({80}).Constant()),
       ThenSilu(GetParam(), x, 80, Floats({2, 1, 1, 80})), ThenSilu(GetParam(), x, 1, Floats(x)),
       ThenSilu(GetParam(), x, 8, Floats({30, 31, 1})),
       ThenSilu(GetParam(), x, 8, Floats(x).Within({2, 30, 31, 83}).Aligned(4)),
       ThenSilu(GetParam(), {3, 5, 6}, 3, Floats({6})).Into(check::Spec().StoredAs(kFloat32))});
}

TEST(DescribedGpuTest, TheOldestAndTheNewestFuseAGroupNorm) {
  for (const Card card : {Card::kT4, Card::kRtx5090}) {
    EXPECT_THAT(Choices(card, {"group_norm*"}, {ThenSilu(kFp16, {2, 99, 64}, 8, Floats({64}))}),
                ElementsAre("group_norm_map.tiles"));
  }
}

struct QuantizedNormTest : GpuTest {
  QuantizedNormTest() : GpuTest({"norm.*"}) {}
};

// Each row has mean 0 and variance 1, so the results are exact.
Step ExactNorm(int64_t width) {
  return {NormOp{1, 0},
          {Floats({11, width}).Values({1, -1, -1, 1}),
           Floats({width}).Values({0.75, 4.25, -0x1.2p-4, 2.125, 0x1p-6}).Constant(),
           Floats({width}).Values({0, 0x1p-6, 1.5, -0.25, 0x1.8p-5, -1, 0.375}).Constant()}};
}

TEST_F(QuantizedNormTest, QuantizeWhatANormMakes) {
  for (const DType type : {kUint8, kInt8, kFloat8E4M3Fn}) {
    ExpectAccepted(check::Checker(device()), "norm.to_8_bits",
                   {ThenQuantize(GroupKind::kQuantizedResult, ExactNorm(1024), type),
                    ThenQuantize(GroupKind::kQuantizedResult, ExactNorm(2), type)});
    ExpectAccepted(check::Checker(device()), "norm.with_8_bit_copy",
                   {ThenQuantize(GroupKind::kQuantizedCopy, ExactNorm(256), type)});
  }
}

TEST(DescribedGpuTest, TheOldestKeepsARowInRegisters) {
  EXPECT_THAT(Choices(Card::kT4, {"norm.registers"}, {NormCase(kFp16, 9, 4096)}),
              ElementsAre("norm.registers"));
}

TEST(DescribedGpuTest, TheOldestAndTheNewestQuantizeACopy) {
  for (const Card card : {Card::kT4, Card::kRtx5090}) {
    EXPECT_THAT(Choices(card, {"norm.with_8_bit_copy"},
                        {ThenQuantize(GroupKind::kQuantizedCopy, ExactNorm(256), kFloat8E4M3Fn)}),
                ElementsAre("norm.with_8_bit_copy"));
  }
}

}  // namespace

}  // namespace tiercel::cuda::norm
