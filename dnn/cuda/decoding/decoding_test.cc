#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "dnn/core/groups.h"
#include "dnn/cuda/decoding/catalog.h"
#include "dnn/cuda/generated/catalog.h"
#include "dnn/cuda/kernels/catalog.h"
#include "dnn/cuda/libraries/catalog.h"
#include "dnn/cuda/testing/described_gpu.h"
#include "dnn/cuda/testing/fixture.h"
#include "dnn/testing/catalogue.h"
#include "dnn/testing/checker.h"

namespace tiercel::cuda::decoding {
namespace {

using check::Floats;
using testing::Contains;
using enum Precision;

// The other catalogs lend their sources, and the products that expanded weights go into.
const Catalog kKernelSources = {.includes = kernels::kCatalog.includes};
const std::vector<const Catalog*> kCatalogs = {&kCatalog, &kKernelSources, &libraries::kCatalog,
                                               &generated::kCatalog};

check::Case Product(Precision precision, const check::Spec& x, int64_t columns,
                    const check::Fused& fused = {}) {
  return check::MatMulCase(precision, x, Floats({x.shape.back(), columns}).Constant(), fused);
}

check::Case After(const check::Step& rows, check::Case product) {
  product.steps[0].inputs.erase(product.steps[0].inputs.begin());
  return {NameOf(rows.op()) + (" before " + product.name),
          product.precision,
          GroupKind::kRowsProduct,
          {rows, product.steps[0]}};
}

// An RMS norm, a layer norm, a bare norm and a gate, each before `product` of its rows.
check::Cases Groups(const std::function<check::Case(const check::Spec&, int64_t)>& product) {
  const auto normed = [&](const Dims& shape, int factors, bool center) {
    std::vector inputs = {Floats(shape).Between(-1, 3)};
    inputs.resize(1 + factors, Floats({shape.back()}).Constant());
    return After({NormOp{shape.size() - 1, 1e-3f, center}, inputs}, product(Floats(shape), 40));
  };
  ProgramBuilder gate;
  const int silu = gate.Apply(Opcode::kSilu, gate.Input(0, DType::kFloat32));
  gate.Apply(Opcode::kMul, silu, gate.Input(1, DType::kFloat32));
  const check::Spec half = Floats({3, 1544}).Within({3, 3088});
  return {
      normed({1, 1, 576}, 1, false), normed({4, 4104}, 2, true), normed({3, 8}, 0, false),
      After({MapOp{gate.program()}, {half, half.StoredAs(DType::kFloat32)}}, product(half, 17))};
}

check::Cases BlockGroups(Precision precision) {
  return Groups([&](const check::Spec& x, int64_t columns) {
    return check::BlockMatMulCase(precision, {}, x, columns, {.residual = true});
  });
}

// Over a float32 cache that has room for more, as a Session keeps it.
check::Case Attention(Precision precision, int64_t batch, int64_t queries, int64_t keys,
                      int64_t depth, bool causal) {
  const check::Spec cache = Floats({batch, keys, 3, depth})
                                .Strided({3 * (keys + 5) * depth, depth, (keys + 5) * depth, 1})
                                .StoredAs(DType::kFloat32);
  const check::Spec mask = Floats({batch, 1, 1, keys}).Values({0, 0.5, -INFINITY, 0, -2});
  return {"a cache of " + std::to_string(keys),
          precision,
          AttentionOp{0.3f, causal},
          {Floats({batch, queries, 9, depth}), cache, cache, mask}};
}

class DecodingTest : public GpuTest, public testing::WithParamInterface<Precision> {
 protected:
  DecodingTest() : GpuTest(kCatalogs) {}

  void SetUp() override {
    GpuTest::SetUp();
    if (IsSkipped() || HasFailure()) return;
    if (!device().Supports(GetParam())) GTEST_SKIP() << "this GPU lacks the precision";
  }

  void ExpectAccepted(const check::Cases& cases, const std::string& algorithm) {
    const std::vector<check::Report> reports = check::Checker(device()).Expect(cases);
    for (size_t i = 0; i < cases.size(); ++i) {
      EXPECT_THAT(reports[i].accepted, Contains(algorithm)) << cases[i].name;
    }
  }
};

TEST_P(DecodingTest, FewRows) {
  const Precision p = GetParam();
  if (p == kFp32 || !kHopperFamily.Serves(device().capability())) {
    GTEST_SKIP() << "the kernel serves Hopper's tensor cores";
  }
  ExpectAccepted(
      {Product(p, Floats({1, 576}), 960), Product(p, Floats({1, 1, 1536}), 72, {.residual = true}),
       Product(p, Floats({2, 4, 6920}), 33, {0.5, true, true, true, Activation::kSilu}),
       Product(p, Floats({5, 8}).Within({5, 80}), 3,
               {.bias = true, .activation = Activation::kGelu}),
       Product(p, Floats({3, 200}).StoredAs(DType::kFloat32), 1000, {.bias = true})
           .Into(check::Spec().StoredAs(DType::kFloat32))},
      "matmul.few_rows");
  ExpectAccepted(Groups([&](const check::Spec& x, int64_t columns) {
                   return Product(p, x, columns, {.bias = true, .residual = true});
                 }),
                 "rows_matmul.few_rows");
}

TEST_P(DecodingTest, Blocks) {
  check::Checker checker(device());
  const check::Cases cases = check::BlockMatMulCases(GetParam());
  const std::vector<check::Report> reports = checker.Expect(cases);
  for (size_t i = 0; i < cases.size(); ++i) {
    // The planner splits off an epilogue that no product takes, so only a bare step must be taken.
    if (!EpilogueOf(cases[i].steps[0].op())->empty()) continue;
    EXPECT_THAT(reports[i].accepted, Contains("block_matmul.expanded")) << cases[i].name;
  }
  EXPECT_THAT(checker.Unexercised("block_matmul."), testing::IsEmpty());
  ExpectAccepted(BlockGroups(GetParam()), "rows_block_matmul.few_rows");
}

TEST_P(DecodingTest, FewQueries) {
  const Precision p = GetParam();
  check::Checker(device()).Expect(check::AttentionCases(p));
  ExpectAccepted({Attention(p, 1, 1, 131, 64, false), Attention(p, 1, 3, 1301, 40, true),
                  Attention(p, 23, 1, 150, 16, true), Attention(p, 1, 1, 1100, 136, false),
                  Attention(p, 1, 4, 2, 256, true)},
                 "attention.few_queries");
}

INSTANTIATE_TEST_SUITE_P(Gpu, DecodingTest, testing::Values(kFp32, kFp16, kBf16),
                         [](const auto& info) { return std::string(NameOf(info.param)); });

std::vector<std::string> Choices(Card card, const check::Cases& cases) {
  DescribedGpu gpu(card, {&kCatalog, &kKernelSources});
  std::vector<std::string> choices;
  for (const check::Report& report :
       check::Checker(gpu.device(), check::Mode::kPrepareOnly).Expect(cases)) {
    choices.push_back(report.accepted.empty() ? "" : report.accepted[0]);
  }
  return choices;
}

TEST(DecodingOnADescribedGpu, TheOldestTakesBlocksAndAnyCache) {
  EXPECT_THAT(Choices(Card::kT4, {BlockGroups(kFp16)[0], Attention(kFp16, 1, 1, 131, 64, false)}),
              testing::ElementsAre("rows_block_matmul.few_rows", "attention.few_queries"));
}

TEST(DecodingOnADescribedGpu, HopperTakesASingleRow) {
  EXPECT_THAT(Choices(Card::kH100, {Product(kFp16, Floats({1, 64}), 8)}),
              testing::ElementsAre("matmul.few_rows"));
}

TEST(DecodingOnADescribedGpu, HopperFusesAGate) {
  const check::Cases groups =
      Groups([](const check::Spec& x, int64_t columns) { return Product(kFp16, x, columns); });
  EXPECT_THAT(Choices(Card::kH100, {groups.back()}), testing::ElementsAre("rows_matmul.few_rows"));
}

}  // namespace
}  // namespace tiercel::cuda::decoding
