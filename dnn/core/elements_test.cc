#include "dnn/core/elements.h"

#include <gtest/gtest.h>

#include <cmath>
#include <vector>

namespace tiercel {
namespace {

TEST(Half, EveryValueSurvivesWidening) {
  for (uint32_t bits = 0; bits <= UINT16_MAX; ++bits) {
    const float wide = HalfToFloat(bits);
    ASSERT_EQ(std::isnan(wide), (bits & 0x7fff) > 0x7c00);
    if (std::isnan(wide)) continue;
    ASSERT_EQ(FloatToHalf(wide), bits);
  }
  EXPECT_EQ(HalfToFloat(0x3c00), 1);
  EXPECT_EQ(HalfToFloat(0x0001), 0x1p-24);
  EXPECT_TRUE(std::isnan(HalfToFloat(FloatToHalf(NAN))));
}

TEST(Half, RoundsToTheNearestAndTiesToEven) {
  for (uint16_t below = 0; below < 0x7bff; ++below) {
    const float middle = (HalfToFloat(below) + HalfToFloat(below + 1)) / 2;
    ASSERT_EQ(FloatToHalf(std::nextafter(middle, 0.0f)), below);
    ASSERT_EQ(FloatToHalf(middle), below + below % 2);
    ASSERT_EQ(FloatToHalf(std::nextafter(middle, INFINITY)), below + 1);
  }
  EXPECT_EQ(FloatToHalf(65519.99f), 0x7bff);
  EXPECT_EQ(FloatToHalf(65520), 0x7c00);
  EXPECT_EQ(FloatToHalf(-1e30f), 0xfc00);
}

TEST(BFloat, RoundsTiesToEven) {
  EXPECT_EQ(BFloatToFloat(FloatToBFloat(257)), 256);
  EXPECT_EQ(BFloatToFloat(FloatToBFloat(259)), 260);
  EXPECT_TRUE(std::isnan(BFloatToFloat(FloatToBFloat(std::bit_cast<float>(0x7f800001)))));
}

TEST(CastScalar, TruncatesSaturatesAndWraps) {
  const auto cast = [](double value, DType to) {
    return CastScalar({.real = value}, DType::kFloat64, to).integer;
  };
  EXPECT_EQ(cast(-2.9, DType::kInt32), -2);
  EXPECT_EQ(cast(1e300, DType::kInt64), INT64_MAX);
  EXPECT_EQ(cast(NAN, DType::kInt64), 0);
  EXPECT_EQ(cast(200, DType::kInt8), -56);
  EXPECT_EQ(cast(0.1, DType::kBool), 1);
  EXPECT_EQ(CastScalar({.integer = -1}, DType::kUint64, DType::kFloat64).real, 0x1p64);
}

TEST(ConvertElements, CoversWholeBlocksAndTheRest) {
  std::vector<float> source(37);
  for (size_t i = 0; i < source.size(); ++i) source[i] = static_cast<float>(i) - 9;
  for (const DType type : {DType::kFloat16, DType::kBFloat16, DType::kInt16}) {
    std::vector<uint16_t> narrow(source.size());
    std::vector<float> back(source.size());
    ConvertElements(source.data(), DType::kFloat32, narrow.data(), type, 37);
    ConvertElements(narrow.data(), type, back.data(), DType::kFloat32, 37);
    EXPECT_EQ(back, source) << NameOf(type);
  }
}

}  // namespace
}  // namespace tiercel
