#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "dnn/cpu/algorithms.h"
#include "dnn/cpu/runtime/cpu_device.h"
#include "dnn/cpu/runtime/instruction_sets.h"
#include "dnn/platform/processor.h"

namespace tiercel::cpu {
namespace {

using testing::HasSubstr;

class OpenDeviceTest : public testing::Test {
 protected:
  void SetUp() override { unsetenv(kInstructionSetVariable); }
  void TearDown() override { unsetenv(kInstructionSetVariable); }

  const CpuDevice& Open(int threads) {
    device_ = *OpenDevice(host_, threads);
    return static_cast<CpuDevice&>(*device_);
  }

  Allocator host_;
  Owned<Device> device_;
};

TEST_F(OpenDeviceTest, TakesTheThreadCount) {
  EXPECT_EQ(Open(0).threads(), std::min(platform::FastCores(), kMaxThreads));
  EXPECT_EQ(Open(5).threads(), 5);
  EXPECT_THAT(OpenDevice(host_, -2).status().message(), HasSubstr("found -2"));
}

TEST_F(OpenDeviceTest, RunsTinyStepsOnOneThread) {
  EXPECT_EQ(Open(8).ThreadsFor(1000), 1);
  EXPECT_EQ(Open(8).ThreadsFor(1e9), 8);
}

TEST_F(OpenDeviceTest, CapsTheInstructionSet) {
  const Microkernels* best = nullptr;
  for (const InstructionSet& set : InstructionSets()) {
    if (set.runs_here()) best = set.microkernels;
    setenv(kInstructionSetVariable, set.name, 1);
    EXPECT_EQ(&Open(1).simd(), best) << set.name;
  }
  unsetenv(kInstructionSetVariable);
  EXPECT_EQ(&Open(1).simd(), best);
}

TEST_F(OpenDeviceTest, OffersTheLoweredPrecisionOfItsInstructionSet) {
  for (const InstructionSet& set : InstructionSets()) {
    const CpuDevice device(host_, 1, set, Algorithms());
    EXPECT_TRUE(device.Supports(Precision::kFp32));
    EXPECT_FALSE(device.Supports(Precision::kTf32));
    EXPECT_EQ(device.Supports(Precision::kFp16), set.fp16_gemm != nullptr) << set.name;
    EXPECT_EQ(device.Supports(Precision::kBf16), set.bf16_gemm != nullptr) << set.name;
  }
}

TEST_F(OpenDeviceTest, RefusesAnUnknownInstructionSet) {
  setenv(kInstructionSetVariable, "avx3", 1);
  EXPECT_THAT(OpenDevice(host_, 1).status().message(),
              testing::AllOf(HasSubstr("TIERCEL_CPU_ISA: expected"), HasSubstr("found \"avx3\""),
                             HasSubstr(InstructionSets().back().name)));
}

}  // namespace
}  // namespace tiercel::cpu
