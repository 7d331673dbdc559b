#include "dnn/core/scalar_program.h"

#include <gtest/gtest.h>

#include <tuple>

namespace tiercel {
namespace {

using enum DType;

Status VerifyConstant(DType type, int64_t value) {
  const Instruction constant = Instruction::Constant(type, {.integer = value});
  return VerifyProgram({&constant, 1}, {});
}

TEST(ScalarProgramTest, AnIntegerConstantFitsItsType) {
  const std::tuple<DType, int64_t, int64_t> ranges[] = {
      {kBool, 0, 1},
      {kInt4, -8, 7},
      {kInt8, INT8_MIN, INT8_MAX},
      {kUint8, 0, UINT8_MAX},
      {kInt32, INT32_MIN, INT32_MAX},
      {kUint32, 0, UINT32_MAX},
  };
  for (const auto& [type, least, most] : ranges) {
    SCOPED_TRACE(NameOf(type));
    EXPECT_TRUE(VerifyConstant(type, least).ok());
    EXPECT_TRUE(VerifyConstant(type, most).ok());
    EXPECT_EQ(VerifyConstant(type, least - 1).code(), StatusCode::kInvalidModel);
    EXPECT_EQ(VerifyConstant(type, most + 1).code(), StatusCode::kInvalidModel);
  }
  EXPECT_TRUE(VerifyConstant(kInt64, INT64_MIN).ok());
  EXPECT_TRUE(VerifyConstant(kUint64, -1).ok());
}

}  // namespace
}  // namespace tiercel
