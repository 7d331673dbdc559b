#include <gtest/gtest.h>

#include <cstdint>
#include <string_view>

#include "build_rules/self_test/text.h"

namespace tiercel {
namespace {

TEST(Embed, GivesTheBytesAlignedAndTerminated) {
  EXPECT_EQ(std::string_view(kText, kTextSize), "embedded text");
  EXPECT_EQ(kText[kTextSize], '\0');
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(kText) % 64, 0U);
}

}  // namespace
}  // namespace tiercel
