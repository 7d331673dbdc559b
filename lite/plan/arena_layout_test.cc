#include "lite/plan/arena_layout.h"

#include <gtest/gtest.h>

#include <random>
#include <vector>

namespace tiercel::lite {
namespace {

TEST(ArenaLayout, BlocksInUseTogetherNeverOverlap) {
  Allocator scratch;
  std::mt19937 random(1);
  for (int trial = 0; trial < 100; ++trial) {
    std::vector<ArenaBlock> blocks;
    for (uint32_t launch = 0; launch < 60; launch += random() % 2) {
      const auto life = static_cast<uint32_t>(random() % (random() % 5 == 0 ? 40 : 3));
      blocks.push_back({random() % 8 == 0 ? 0 : random() % (trial % 2 == 0 ? 5000 : 50000000),
                        launch, launch + life});
    }
    const size_t arena_bytes = *LayOutArena(blocks, 64, scratch);
    for (const ArenaBlock& a : blocks) {
      ASSERT_EQ(a.offset % 64, 0);
      ASSERT_LE(a.offset + a.bytes, arena_bytes);
      for (const ArenaBlock& b : std::span(blocks.data(), &a)) {
        const size_t shared_end = std::min(a.offset + a.bytes, b.offset + b.bytes);
        ASSERT_TRUE(b.last_use < a.first_use || shared_end <= std::max(a.offset, b.offset));
      }
    }
  }
}

TEST(ArenaLayout, AChainAlternatesBetweenTwoPlaces) {
  Allocator scratch;
  std::vector<ArenaBlock> blocks;
  for (uint32_t launch = 0; launch < 10; ++launch) blocks.push_back({640, launch, launch + 1});
  EXPECT_EQ(*LayOutArena(blocks, 64, scratch), 1280);
}

TEST(ArenaLayout, AResidualBlockTakesNoMoreThanItsPeak) {
  constexpr size_t kUnit = 10 << 20;
  Allocator scratch;
  std::vector<ArenaBlock> blocks = {{4 * kUnit, 0, 1}, {kUnit, 1, 4},     {kUnit, 2, 3},
                                    {kUnit, 3, 5},     {4 * kUnit, 4, 5}, {4 * kUnit, 5, 6}};
  EXPECT_EQ(*LayOutArena(blocks, 64, scratch), 9 * kUnit);
}

}  // namespace
}  // namespace tiercel::lite
