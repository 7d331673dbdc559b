#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "dnn/cuda/runtime/device.h"
#include "dnn/cuda/testing/described_gpu.h"
#include "dnn/testing/checker.h"

namespace tiercel::cuda {

// A test on the first GPU, with the environment's settings. It is skipped where there is none.
//
//   struct SoftmaxTest : GpuTest {
//     SoftmaxTest() : GpuTest({"softmax.*"}) {}
//   };
//   TEST_F(SoftmaxTest, MatchesTheReference) {
//     check::Checker(device()).Expect(check::SoftmaxCases(Precision::kFp16));
//   }
class GpuTest : public testing::Test {
 protected:
  explicit GpuTest(Selection selection) : selection_(std::move(selection)) {}

  void SetUp() override;
  CudaDevice& device() { return *device_; }

 private:
  Selection selection_;
  Allocator host_;
  Owned<CudaDevice> device_;
};

// A GpuTest for each precision, which is skipped where the GPU lacks it.
class PrecisionTest : public GpuTest, public testing::WithParamInterface<Precision> {
 protected:
  using GpuTest::GpuTest;

  void SetUp() override;
  bool OnTensorCores();
  // Checks every algorithm on all the cases, and expects `algorithm` to accept each of `own`.
  void Check(const check::Cases& common, const check::Cases& own, const std::string& algorithm);
};

std::string PrecisionName(const testing::TestParamInfo<Precision>& info);

// Checks the cases, and expects `algorithm` to accept each.
void ExpectAccepted(check::Checker checker, const std::string& algorithm,
                    const check::Cases& cases);

// The algorithm that each case gets on that card. Whatever accepts a case is also compiled.
std::vector<std::string> Choices(Card card, const Selection& selection, const check::Cases& cases);

}  // namespace tiercel::cuda
