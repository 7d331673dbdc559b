#pragma once

#include <gtest/gtest.h>

#include <vector>

#include "dnn/cuda/runtime/device.h"

namespace tiercel::cuda {

// A test on the first GPU, with the environment's settings. It is skipped where there is none.
//
//   struct SoftmaxTest : GpuTest {
//     SoftmaxTest() : GpuTest({&generated::kCatalog}) {}
//   };
//   TEST_F(SoftmaxTest, MatchesTheReference) {
//     check::Checker(device()).Expect(check::SoftmaxCases(Precision::kFp16));
//   }
class GpuTest : public testing::Test {
 protected:
  explicit GpuTest(std::vector<const Catalog*> catalogs) : catalogs_(std::move(catalogs)) {}

  void SetUp() override;
  CudaDevice& device() { return *device_; }

 private:
  std::vector<const Catalog*> catalogs_;
  Allocator host_;
  Owned<CudaDevice> device_;
};

}  // namespace tiercel::cuda
