#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "dnn/cuda/testing/fixture.h"
#include "dnn/cuda/testing/quantized_cases.h"
#include "dnn/testing/catalogue.h"

namespace tiercel::cuda::gemm {
namespace {

using check::Cases;
using enum DType;
using enum Precision;

struct QuantizedMmaTest : GpuTest {
  QuantizedMmaTest() : GpuTest({"matmul.int8_mma", "matmul.plain"}) {}
};

TEST_F(QuantizedMmaTest, FuseEachEpilogueFormOfAGemm) {
  Cases cases = {QuantizedGemm(kFp32, kInt8, {9, 37}, 51, EpilogueForm::kAccumulators),
                 QuantizedGemm(kFp32, kInt8, {3, 16}, 1, EpilogueForm::kBytes)};
  for (const EpilogueForm form : kIntegerEpilogueForms)
    cases.push_back(QuantizedGemm(kFp16, kUint8, {261, 208}, 84, form));
  cases.emplace_back("unsigned weights", kFp32, MatMulOp(),
                     std::vector{Bytes(kUint8, {2, 5, 80}), Bytes(kUint8, {80, 70}).Constant()});
  ExpectAccepted(check::Checker(device()), "matmul.int8_mma", cases);
}

}  // namespace

}  // namespace tiercel::cuda::gemm
