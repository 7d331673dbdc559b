#include "lite/model/weight_slabs.h"

#include <gtest/gtest.h>

#include <map>

#include "lite/model/devices.h"

namespace tiercel::lite {
namespace {

constexpr size_t kMegabyte = 1 << 20;

class WeightSlabsTest : public testing::Test {
 protected:
  Allocator host_;
  Owned<Device> device_ = *OpenDevice({}, 1, host_);
  Allocator scratch_;
  size_t before_ = device_->memory().bytes_in_use();
  size_t taken() const { return device_->memory().bytes_in_use() - before_; }
};

TEST_F(WeightSlabsTest, PaddedWeightsTakeOneAllocationAndAllGoesBack) {
  {
    WeightSlabs slabs(*device_, 10 * kMegabyte, scratch_);
    EXPECT_EQ(taken(), 0);
    const size_t count = device_->memory().allocation_count();
    std::map<const char*, size_t> weights;
    const auto add = [&](size_t bytes) {
      weights[static_cast<char*>(*slabs.memory().Allocate(bytes))] = bytes;
    };
    for (int i = 0; i < 10; ++i) add(kMegabyte + 4001);
    EXPECT_EQ(device_->memory().allocation_count(), count + 1);
    add(3 * kMegabyte);  // A second form.
    add(100);
    EXPECT_EQ(device_->memory().allocation_count(), count + 2);
    EXPECT_LT(taken(), 14 * kMegabyte);
    const char* end = nullptr;
    for (const auto& [start, bytes] : weights) {
      EXPECT_TRUE(start >= std::exchange(end, start + bytes));
    }
    EXPECT_EQ(weights.size(), 12);
  }
  EXPECT_EQ(taken(), 0);
}

TEST_F(WeightSlabsTest, WeightsThatNoRunUsesNeedNotFit) {
  device_->memory().set_limit(before_ + 3 * kMegabyte);
  WeightSlabs slabs(*device_, 100 * kMegabyte, scratch_);
  EXPECT_TRUE(slabs.memory().Allocate(2 * kMegabyte).ok());
  EXPECT_EQ(slabs.memory().Allocate(2 * kMegabyte).status().code(), StatusCode::kOutOfMemory);
}

}  // namespace
}  // namespace tiercel::lite
