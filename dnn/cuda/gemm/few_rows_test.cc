#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "dnn/core/groups.h"
#include "dnn/cuda/testing/fixture.h"
#include "dnn/testing/catalogue.h"
#include "dnn/testing/checker.h"

namespace tiercel::cuda::gemm {
namespace {

using check::Floats;
using testing::Contains;
using enum Precision;

check::Case Gemm(Precision precision, const check::Spec& x, int64_t columns,
                 const check::Fused& fused = {}) {
  return check::MatMulCase(precision, x, Floats({x.shape.back(), columns}).Constant(), fused);
}

check::Case After(const check::Step& rows, check::Case matmul) {
  matmul.steps[0].inputs.erase(matmul.steps[0].inputs.begin());
  return {NameOf(rows.op()) + (" before " + matmul.name),
          matmul.precision,
          GroupKind::kRowsGemm,
          {rows, matmul.steps[0]}};
}

// An RMS norm, a layer norm, a bare norm and a gate, each before `matmul` of its rows.
check::Cases Groups(const std::function<check::Case(const check::Spec&, int64_t)>& matmul) {
  const auto normed = [&](const Dims& shape, int weights, bool center) {
    std::vector inputs = {Floats(shape).Between(-1, 3)};
    inputs.resize(1 + weights, Floats({shape.back()}).Constant());
    return After({NormOp{shape.size() - 1, 1e-3f, center}, inputs}, matmul(Floats(shape), 40));
  };
  ProgramBuilder gate;
  const int silu = gate.Apply(Opcode::kSilu, gate.Input(0, DType::kFloat32));
  gate.Apply(Opcode::kMul, silu, gate.Input(1, DType::kFloat32));
  const check::Spec half = Floats({3, 1544}).Within({3, 3088});
  return {normed({1, 1, 576}, 1, false), normed({4, 4104}, 2, true), normed({3, 8}, 0, false),
          After({MapOp{gate.program()}, {half, half.StoredAs(DType::kFloat32)}}, matmul(half, 17))};
}

check::Cases BlockGroups(Precision precision) {
  return Groups([&](const check::Spec& x, int64_t columns) {
    return check::BlockMatMulCase(precision, {}, x, columns, {.residual = true});
  });
}

// Each shape of tile, ragged on every side, and with warps that get no step or several.
check::Cases BlocksForTensorCores(Precision p) {
  using check::BlockMatMulCase;
  return {BlockMatMulCase(p, {{}, 4, 32}, Floats({5, 576}), 72, {.residual = true}),
          BlockMatMulCase(p, {{}, 8, 64}, Floats({2, 7, 2192}), 19, {.bias = true}),
          BlockMatMulCase(p, {{}, 2, 16}, Floats({33, 16}).Within({33, 20}), 1),
          BlockMatMulCase(p, {{}, 4, 80}, Floats({8, 80}).StoredAs(DType::kFloat32), 4500)
              .Into(check::Spec().StoredAs(DType::kFloat32)),
          BlockMatMulCase(p, {{}, 4, 128}, Floats({37, 592}).Within({37, 600}), 2130,
                          {0.5, true, true, true, Activation::kSilu})};
}

// Each width of code and count of rows, with lanes that get no share, or several rounds of them.
check::Cases BlocksForDots(Precision p) {
  using check::BlockMatMulCase;
  return {BlockMatMulCase(p, {{}, 4, 64}, Floats({1, 576}), 72, {.residual = true}),
          BlockMatMulCase(p, {{}, p == kFp16 ? 8 : 4, 96}, Floats({2, 2208}), 19, {.bias = true}),
          BlockMatMulCase(p, {{}, 2, 32}, Floats({3, 32}).Within({3, 40}), 1),
          BlockMatMulCase(p, {{}, 4, 32}, Floats({1, 96}).StoredAs(DType::kFloat32), 4500)
              .Into(check::Spec().StoredAs(DType::kFloat32)),
          BlockMatMulCase(p, {{}, 4, 128}, Floats({2, 2, 8352}), 33,
                          {0.5, true, true, true, Activation::kSilu})};
}

struct FewRowsTest : PrecisionTest {
  // Expanded weights go into the general GEMMs.
  FewRowsTest()
      : PrecisionTest(
            {"*.few_rows", "*.dots", "block_matmul.*", "matmul.cublaslt*", "matmul.plain"}) {}
};

INSTANTIATE_TEST_SUITE_P(Gpu, FewRowsTest, testing::Values(kFp32, kFp16, kBf16), PrecisionName);

TEST_P(FewRowsTest, Floats) {
  const Precision p = GetParam();
  if (!kHopperFamily.Serves(device().capability())) {
    GTEST_SKIP() << "the kernel serves Hopper";
  }
  const int64_t most = p == kFp32 ? 4 : 8;
  Check({},
        {Gemm(p, Floats({1, 576}), 960), Gemm(p, Floats({1, 1, 1536}), 72, {.residual = true}),
         Gemm(p, Floats({2, most / 2, 6920}), 33, {0.5, true, true, true, Activation::kSilu}),
         Gemm(p, Floats({most / 2 + 1, 8}).Within({most, 80}), 3,
              {.bias = true, .activation = Activation::kGelu}),
         Gemm(p, Floats({3, 200}).StoredAs(DType::kFloat32), 1000, {.bias = true})
             .Into(check::Spec().StoredAs(DType::kFloat32))},
        "matmul.few_rows");
  Check({}, Groups([&](const check::Spec& x, int64_t columns) {
          return Gemm(p, x, columns, {.bias = true, .residual = true});
        }),
        "rows_matmul.few_rows");
}

TEST_P(FewRowsTest, Blocks) {
  check::Checker checker(device());
  const check::Cases cases = check::BlockMatMulCases(GetParam());
  const std::vector<check::Report> reports = checker.Expect(cases);
  for (size_t i = 0; i < cases.size(); ++i) {
    // The planner splits off an epilogue that no GEMM takes, so only a bare step must be taken.
    if (!EpilogueOf(cases[i].steps[0].op())->empty()) continue;
    EXPECT_THAT(reports[i].accepted, Contains("block_matmul.expanded")) << cases[i].name;
  }
  EXPECT_THAT(checker.Unexercised("block_matmul.few_rows"), testing::IsEmpty());
  Check({}, BlockGroups(GetParam()), "rows_block_matmul.few_rows");
}

TEST_P(FewRowsTest, BlocksOnTensorCores) {
  if (!OnTensorCores()) GTEST_SKIP() << "the kernel multiplies 16-bit floats on tensor cores";
  Check({}, BlocksForTensorCores(GetParam()), "block_matmul.mma");
  Check({}, BlocksForDots(GetParam()), "block_matmul.dots");
  Check({}, {BlockGroups(GetParam())[0]}, "rows_block_matmul.dots");
}

TEST(FewRowsOnADescribedGpu, TheOldestTakesBlocks) {
  EXPECT_THAT(Choices(Card::kT4, {"*.few_rows"}, {BlockGroups(kFp16)[0]}),
              testing::ElementsAre("rows_block_matmul.few_rows"));
}

TEST(FewRowsOnADescribedGpu, AmpereMultipliesBlocksOnTensorCores) {
  EXPECT_THAT(Choices(Card::kA100, {"block_matmul.mma"}, {BlocksForTensorCores(kBf16)[0]}),
              testing::ElementsAre("block_matmul.mma"));
}

TEST(FewRowsOnADescribedGpu, AmpereMultipliesOneRowByBlocksOnTensorCores) {
  EXPECT_THAT(Choices(Card::kA100, {"*.dots"}, {BlocksForDots(kBf16)[2], BlockGroups(kFp16)[0]}),
              testing::ElementsAre("block_matmul.dots", "rows_block_matmul.dots"));
}

TEST(FewRowsOnADescribedGpu, HopperTakesASingleRow) {
  EXPECT_THAT(Choices(Card::kH100, {"*.few_rows"},
                      {Gemm(kFp16, Floats({1, 64}), 8), Gemm(kFp32, Floats({1, 64}), 8),
                       Gemm(kTf32, Floats({1, 64}), 8)}),
              testing::ElementsAre("matmul.few_rows", "matmul.few_rows", ""));
}

TEST(FewRowsOnADescribedGpu, HopperFusesAGate) {
  for (const Precision p : {kFp16, kFp32}) {
    const check::Cases groups =
        Groups([&](const check::Spec& x, int64_t columns) { return Gemm(p, x, columns); });
    EXPECT_THAT(Choices(Card::kH100, {"*.few_rows"}, {groups.back()}),
                testing::ElementsAre("rows_matmul.few_rows"));
  }
}

}  // namespace
}  // namespace tiercel::cuda::gemm
