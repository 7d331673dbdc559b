#include "dnn/core/bump_allocator.h"

#include <gtest/gtest.h>

#include <vector>

namespace tiercel {
namespace {

struct Witness {
  ~Witness() { ended->push_back(number); }

  std::vector<int>* ended;
  int number;
};

TEST(PoolTest, EndsEachObjectOnceAndTheLastFirst) {
  Allocator allocator;
  std::vector<int> ended;
  {
    BumpAllocator pool(allocator);
    for (const int number : {1, 2}) ASSERT_TRUE(pool.New<Witness>(&ended, number).ok());
    pool.Clear();
    EXPECT_EQ(ended, std::vector({2, 1}));
    ASSERT_TRUE(pool.New<Witness>(&ended, 3).ok());
  }
  EXPECT_EQ(ended, std::vector({2, 1, 3}));
}

TEST(PoolTest, ReusesItsMemoryAfterClearing) {
  Allocator allocator;
  {
    BumpAllocator pool(allocator);
    for (const size_t bytes : {3000, 7000, 20000}) ASSERT_TRUE(pool.Allocate(bytes).ok());
    pool.Clear();
    const size_t kept = allocator.bytes_in_use();
    EXPECT_LT(kept, 21000);
    for (int round = 0; round < 10; ++round, pool.Clear()) {
      ASSERT_TRUE(pool.Allocate(20000).ok());
      EXPECT_EQ(allocator.bytes_in_use(), kept);
    }
  }
  EXPECT_EQ(allocator.bytes_in_use(), 0);
}

}  // namespace
}  // namespace tiercel
