#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <string>
#include <vector>

#include "dnn/core/groups.h"
#include "dnn/core/narrow_types.h"
#include "dnn/cuda/generated/catalog.h"
#include "dnn/cuda/kernels/catalog.h"
#include "dnn/cuda/quantized/cases.h"
#include "dnn/cuda/quantized/catalog.h"
#include "dnn/cuda/testing/described_gpu.h"
#include "dnn/cuda/testing/fixture.h"
#include "dnn/testing/catalogue.h"
#include "dnn/testing/checker.h"

namespace tiercel::cuda::quantized {
namespace {

using check::Case;
using check::Cases;
using check::Floats;
using check::Step;
using check::Typed;
using enum DType;
using enum Precision;

std::vector<const Catalog*> Catalogs() {
  return {&kCatalog, &kernels::kCatalog, &generated::kCatalog};
}

void ExpectAccepted(check::Checker checker, const std::string& algorithm, const Cases& cases) {
  const std::vector<check::Report> reports = checker.Expect(cases);
  for (size_t i = 0; i < cases.size(); ++i) {
    EXPECT_THAT(reports[i].accepted, testing::Contains(algorithm)) << cases[i].name;
  }
}

Case MaxPool(DType type, const Dims& shape, int64_t kernel, int64_t stride) {
  return {NameOf(type),
          kFp16,
          PoolOp{check::Sliding(stride, kernel / 2), PoolKind::kMax, {kernel, kernel}},
          {Bytes(type, shape)}};
}

Case ThenQuantize(GroupKind kind, const Step& first, DType type) {
  ProgramBuilder p;
  Quantize(p, p.Input(0, kFloat32), type, IsFloat(type) ? 0x1p-7 : 0x1p-5,
           type == kUint8 ? 101 : 0);
  return {NameOf(type), kFp16, kind, {first, Step(MapOp{p.program()}, {})}};
}

// Each row has mean 0 and variance 1, so the results are exact.
Step ExactNorm(int64_t width) {
  return {NormOp{1, 0},
          {Floats({11, width}).Values({1, -1, -1, 1}),
           Floats({width}).Values({0.75, 4.25, -0x1.2p-4, 2.125, 0x1p-6}).Constant(),
           Floats({width}).Values({0, 0x1p-6, 1.5, -0.25, 0x1.8p-5, -1, 0.375}).Constant()}};
}

// Each query scores one key so far above the others that it gives that key's value.
Step ExactAttention(int64_t batch) {
  std::vector<double> one_hot(40 * 2 * 40);
  for (int row = 0; row < 40 * 2; ++row) one_hot[row * 40 + row / 2] = 16;
  const check::Spec keys = Floats({batch, 40, 2, 40}).Values(one_hot);
  return {AttentionOp(), {keys, keys, Floats({batch, 40, 2, 40}).Between(-5, 5)}};
}

class QuantizedKernels : public GpuTest {
 protected:
  QuantizedKernels() : GpuTest(Catalogs()) {}
  void Expect(const std::string& algorithm, const Cases& cases) {
    ExpectAccepted(check::Checker(device()), algorithm, cases);
  }
};

TEST_F(QuantizedKernels, FuseEachEndingOfAProduct) {
  Cases cases = {Product(kFp32, kInt8, {9, 37}, 51, Ending::kSums),
                 Product(kFp32, kInt8, {3, 16}, 1, Ending::kBytes)};
  for (const Ending ending : kIntegerEndings)
    cases.push_back(Product(kFp16, kUint8, {261, 208}, 84, ending));
  cases.emplace_back("unsigned weights", kFp32, MatMulOp(),
                     std::vector{Bytes(kUint8, {2, 5, 80}), Bytes(kUint8, {80, 70}).Constant()});
  Expect("matmul.int8_mma", cases);
}

TEST_F(QuantizedKernels, PadConvolutionsWithTheirZeroPoint) {
  Expect("conv.int8_mma", {Convolution(kUint8, {2, 19, 17, 3}, 32, 7, 2, 114),
                           Convolution(kInt8, {3, 9, 7, 48}, 70, 3, 1, -5),
                           Convolution(kInt8, {2, 9, 7, 16}, 16, 1, 2, 0)});
}

TEST_F(QuantizedKernels, PoolBytes) {
  Expect("pool.max_int8",
         {MaxPool(kUint8, {3, 17, 14, 48}, 3, 2), MaxPool(kInt8, {2, 7, 9, 16}, 2, 1),
          MaxPool(kInt8, {1, 9, 9, 32}, 5, 3)});
}

TEST_F(QuantizedKernels, CastToAndFromEachFloat8) {
  std::vector<double> values = {INFINITY, -INFINITY, 464, 465, -1e30, 1e-30};
  for (int bits = 0; bits < 256; ++bits) {
    const double value = DecodeNarrow(bits, kFloat8E4M3Fn).real;
    const double tie = (value + DecodeNarrow(bits + 1, kFloat8E4M3Fn).real) / 2;
    values.insert(values.end(), {value, tie, tie * 1.0001, tie * 0.9999});
  }
  const auto cast = [&](DType from, DType to) {
    ProgramBuilder p;
    p.Cast(p.Input(0, from), to);
    return Case(NameOf(to), kFp32, MapOp{p.program()},
                {Typed(from, {std::ssize(values)}).Values(values)});
  };
  Expect("map.generated", {cast(kFloat32, kFloat8E4M3Fn), cast(kFloat8E4M3Fn, kFloat32)});
}

TEST_F(QuantizedKernels, QuantizeWhatANormMakes) {
  for (const DType type : {kUint8, kInt8, kFloat8E4M3Fn}) {
    Expect("norm.to_8_bits", {ThenQuantize(GroupKind::kQuantizedResult, ExactNorm(1024), type),
                              ThenQuantize(GroupKind::kQuantizedResult, ExactNorm(2), type)});
    Expect("norm.with_8_bit_copy", {ThenQuantize(GroupKind::kQuantizedCopy, ExactNorm(256), type)});
  }
}

TEST_F(QuantizedKernels, QuantizeWhatAttentionMakes) {
  if (!kHopperFamily.Serves(device().capability())) GTEST_SKIP() << "the kernel serves Hopper";
  Expect("attention.wgmma_to_8_bits",
         {ThenQuantize(GroupKind::kQuantizedResult, ExactAttention(1), kUint8),
          ThenQuantize(GroupKind::kQuantizedResult, ExactAttention(2), kFloat8E4M3Fn),
          ThenQuantize(GroupKind::kQuantizedResult, ExactAttention(40), kFloat8E4M3Fn)});
}

TEST(QuantizedChoices, CompileForTheOldestAndTheNewestCard) {
  for (const Card card : {Card::kT4, Card::kRtx5090}) {
    DescribedGpu gpu(card, Catalogs());
    const check::Checker checker(gpu.device(), check::Mode::kPrepareOnly);
    ExpectAccepted(checker, "conv.int8_mma", {Convolution(kUint8, {2, 9, 7, 48}, 70, 3, 1, 5)});
    ExpectAccepted(checker, "pool.max_int8", {MaxPool(kInt8, {2, 7, 9, 16}, 3, 2)});
    ExpectAccepted(checker, "norm.with_8_bit_copy",
                   {ThenQuantize(GroupKind::kQuantizedCopy, ExactNorm(256), kFloat8E4M3Fn)});
  }
}

TEST(QuantizedChoices, CompileAttentionForHopper) {
  DescribedGpu gpu(Card::kH100, Catalogs());
  ExpectAccepted(check::Checker(gpu.device(), check::Mode::kPrepareOnly),
                 "attention.wgmma_to_8_bits",
                 {ThenQuantize(GroupKind::kQuantizedResult, ExactAttention(1), kFloat8E4M3Fn)});
}

}  // namespace
}  // namespace tiercel::cuda::quantized
