#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

#include "dnn/cuda/testing/fixture.h"
#include "dnn/cuda/testing/quantized_cases.h"
#include "dnn/testing/catalogue.h"

namespace tiercel::cuda::pool {
namespace {

using check::Case;
using check::Floats;
using testing::ElementsAre;
using enum DType;
using enum Precision;

struct PoolTest : PrecisionTest {
  PoolTest() : PrecisionTest({"pool.planes"}) {}
};

INSTANTIATE_TEST_SUITE_P(Gpu, PoolTest, testing::Values(kFp32, kFp16, kBf16), PrecisionName);

TEST_P(PoolTest, Pool) {
  const PoolOp largest = {check::Sliding(2, 1), PoolKind::kMax, {3, 3}};
  const PoolOp average = {check::Sliding(1, 1), PoolKind::kAverage, {3, 3}};
  // With odd channels, few elements make enough threads for each to take several pixels.
  Check(check::PoolCases(GetParam()),
        {{"NaN", GetParam(), largest, {Floats({1, 9, 9, 8}).Values({1, -2, 0, NAN, 3, 4, 5})}},
         {"large", GetParam(), largest, {Floats({1, 100, 101, 55})}},
         {"large average", GetParam(), average, {Floats({1, 70, 71, 55})}}},
        "pool.planes");
}

struct QuantizedPoolTest : GpuTest {
  QuantizedPoolTest() : GpuTest({"pool.*"}) {}
};

Case MaxPool(DType type, const Dims& shape, int64_t kernel, int64_t stride) {
  return {NameOf(type),
          kFp16,
          PoolOp{check::Sliding(stride, kernel / 2), PoolKind::kMax, {kernel, kernel}},
          {Bytes(type, shape)}};
}

TEST_F(QuantizedPoolTest, PoolBytes) {
  ExpectAccepted(check::Checker(device()), "pool.max_int8",
                 {MaxPool(kUint8, {3, 17, 14, 48}, 3, 2), MaxPool(kInt8, {2, 7, 9, 16}, 2, 1),
                  MaxPool(kInt8, {1, 9, 9, 32}, 5, 3)});
}

TEST(DescribedGpuTest, TheOldestPoolsFloats) {
  EXPECT_THAT(Choices(Card::kT4, {"pool.planes"},
                      {{"pool",
                        kFp16,
                        PoolOp{check::Sliding(2, 1), PoolKind::kMax, {3, 3}},
                        {Floats({1, 9, 9, 8})}}}),
              ElementsAre("pool.planes"));
}

TEST(DescribedGpuTest, TheOldestAndTheNewestPoolBytes) {
  for (const Card card : {Card::kT4, Card::kRtx5090}) {
    EXPECT_THAT(Choices(card, {"pool.max_int8"}, {MaxPool(kInt8, {2, 7, 9, 16}, 3, 2)}),
                ElementsAre("pool.max_int8"));
  }
}

}  // namespace

}  // namespace tiercel::cuda::pool
