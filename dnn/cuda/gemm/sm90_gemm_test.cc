#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <string>
#include <vector>

#include "dnn/cuda/conv/sm90_conv.h"
#include "dnn/cuda/gemm/sm90_launch.h"
#include "dnn/cuda/gemm/sm90_matmul.h"
#include "dnn/cuda/testing/fixture.h"
#include "dnn/cuda/testing/quantized_cases.h"
#include "dnn/testing/catalogue.h"
#include "dnn/testing/checker.h"

namespace tiercel::cuda::gemm {
namespace {

using check::Case;
using check::ConvCase;
using check::Floats;
using check::Fused;
using check::MatMulCase;

constexpr Fused kGelu = {.bias = true, .activation = Activation::kGelu};
constexpr Fused kResidual = {.bias = true, .residual = true, .activation = Activation::kClamp};
constexpr DType kFloat8 = DType::kFloat8E4M3Fn;
// Counts of multiprocessors.
constexpr int kAll = INT32_MAX;
constexpr int kFew = 2;

// The checker offers a case to each algorithm in turn. Each offer here takes the next schedule, so
// one reference result serves them all.
struct Tour {
  std::vector<GemmSchedule> schedules;
  std::vector<std::string> names;
  size_t offers = 0;
  int multiprocessors = 0;  // Fewer than the GPU's give each block several tiles.
} tour;

std::optional<GemmPlan> PlanOfTour(CudaDevice& device, const GemmShape& shape) {
  Machine machine = MachineOf(device.limits());
  machine.multiprocessors = std::min(machine.multiprocessors, tour.multiprocessors);
  return MakePlan(shape, machine, tour.schedules[tour.offers - 1]);
}

Prepared PrepareNext(Problem& problem) {
  ++tour.offers;
  return IdOf(problem.op()) == ConvOp::kId ? conv::PrepareSm90ConvWith(&PlanOfTour, problem)
                                           : PrepareSm90MatMulWith(&PlanOfTour, problem);
}

class HopperKernels : public GpuTest, public testing::WithParamInterface<Precision> {
 protected:
  HopperKernels() : GpuTest({"*.hopper*"}) {}

  void ExpectAccepted(const std::string& algorithm, const Case& one) {
    const std::vector<std::string> accepted = check::Checker(device()).Expect(one).accepted;
    EXPECT_EQ(std::ranges::count(accepted, algorithm), 1) << one.name;
  }

  // Runs the case under every schedule that suits it. With few multiprocessors those include every
  // tile; with all of them, every tile of one consumer. Tiles wider than `widest` do not suit it.
  void ExpectOfEverySchedule(const Case& one, int multiprocessors, int widest = kMaxTileColumns) {
    const DType type = StorageType(one.steps[0].inputs[0].type, GetParam());
    tour = {};
    tour.multiprocessors = multiprocessors;
    ForEachSchedule(type, [&](const GemmSchedule& schedule) {
      tour.schedules.push_back(schedule);
      tour.names.emplace_back(NameOf(schedule).data());
    });
    std::vector<Offer<Algorithm>> offers;
    offers.reserve(tour.names.size());
    for (const std::string& name : tour.names) {
      offers.push_back({kHopperFamily, {name.c_str(), IdOf(one.steps[0].op()), &PrepareNext}});
    }
    const Result<Owned<CudaDevice>> touring = CudaDevice::Open(
        device().driver(), 0, device().settings(), {.algorithms = offers}, device().host());
    ASSERT_TRUE(touring.ok()) << touring.status().message();
    std::set<std::string> seen;
    for (const std::string& name : check::Checker(**touring).Expect(one).accepted) {
      seen.insert(name.substr(0, name.find('/')));
    }
    const auto expected = [&](const GemmTile& tile) {
      return tile.columns <= widest && (tile.consumers == 1 || multiprocessors == kFew);
    };
    EXPECT_EQ(seen.size(), std::ranges::count_if(TilesFor(type), expected)) << one.name;
  }

  static Case Gemm(int64_t rows, int64_t k_size, int64_t columns, const Fused& fused) {
    const double bound = 2 / std::sqrt(k_size);
    return MatMulCase(GetParam(), Floats({rows, k_size}),
                      Floats({k_size, columns}).Between(-bound, bound).Constant(), fused);
  }

  static Case Volume(const check::Spec& x, const Dims& filters, const Window& window,
                     const Fused& fused = {}) {
    const double bound = 2 / std::sqrt(ElementCount(filters) / filters[0]);
    const check::Step step = check::WithEpilogue(
        ConvOp{window, 1, {}}, {x, Floats(filters).Between(-bound, bound).Constant()}, fused);
    return {DimsText(filters).c_str(), GetParam(), step.op(), step.inputs};
  }
};

// The tests that float32 takes too. python/tests/test_gpu_float32.py checks its accuracy.
class HopperFloats : public HopperKernels {};

TEST_P(HopperFloats, PassTheCommonCases) {
  check::Checker checker(device());
  checker.Expect(check::MatMulCases(GetParam()));
  checker.Expect(check::ConvCases(GetParam()));
  checker.Expect(ConvCase(GetParam(), {1, 9, 8, 32}, 32, 7, 1, 2));
  std::vector<std::string> unused;
  if (GetParam() == Precision::kFp32) {
    unused = {"conv.hopper_groups", "conv.hopper_stem"};
  }
  EXPECT_THAT(checker.Unexercised(), testing::UnorderedElementsAreArray(unused));
}

TEST_P(HopperKernels, ConvolveEachGroup) {
  const ConvOp op = {check::Sliding(1, 64, 1, 1), 3, {}};
  const check::Spec x = Floats({2, 75, 144});
  const check::Spec filters = Floats({144, 128, 48}).Between(-0.05, 0.05).Constant();
  const check::Step gelu = check::WithEpilogue(op, {x, filters}, kGelu);
  ExpectAccepted("conv.hopper_groups", {"1-D", GetParam(), gelu.op(), gelu.inputs});
  ExpectAccepted("conv.hopper_groups",
                 ConvCase(GetParam(), {2, 11, 9, 144}, 40, 7, 2, 2, kResidual));
  ExpectAccepted("conv.hopper_groups", ConvCase(GetParam(), {3, 14, 14, 72}, 72, 3, 1, 3, kGelu));
  ExpectAccepted("conv.hopper_groups", ConvCase(GetParam(), {3, 5, 7, 48}, 40, 1, 1, 2));
  Case one_group_nan = ConvCase(GetParam(), {1, 8, 8, 32}, 32, 7, 1, 2);
  std::vector<double> pixel(32, 0.5);
  pixel[16] = NAN;
  one_group_nan.steps[0].inputs[0].values = pixel;
  ExpectAccepted("conv.hopper_groups", one_group_nan);
}

TEST_P(HopperFloats, SplitAndShareOneRoundOfGemms) {
  ExpectOfEverySchedule(Gemm(133, 520, 248, kResidual), kAll);
}

TEST_P(HopperFloats, WalkOverManyTilesOfAGemm) {
  ExpectOfEverySchedule(Gemm(523, 328, 376, kResidual), kFew);
}

TEST_P(HopperFloats, KeepShallowWeightsForManyTiles) {
  ExpectOfEverySchedule(Gemm(777, 72, 250, kGelu), kFew);
}

TEST_P(HopperFloats, SplitAndShareOneRoundOfConvolutions) {
  ExpectOfEverySchedule(ConvCase(GetParam(), {2, 7, 5, 136}, 232, 3, 1, 1, kResidual), kAll);
}

TEST_P(HopperFloats, WalkOverManyTilesOfAConvolution) {
  ExpectOfEverySchedule(ConvCase(GetParam(), {3, 13, 14, 72}, 232, 3, 1, 1, kResidual), kFew);
}

TEST_P(HopperFloats, WalkOverManyTilesOfAStridedConvolution) {
  ExpectOfEverySchedule(ConvCase(GetParam(), {3, 27, 28, 24}, 232, 3, 2, 1, kGelu), kFew);
}

TEST_P(HopperKernels, SkipTheEmptyHalfOfShortRowsOfFloats) {
  ExpectOfEverySchedule(ConvCase(GetParam(), {2, 5, 150, 32}, 40, 3, 1, 1, kResidual), kFew, 64);
}

TEST_P(HopperFloats, PatchLinesOfAWindowThatIsStridedDownwards) {
  const Window window = {{2, 1}, {1, 2}, {0, 3}, {2, 1}};
  ExpectOfEverySchedule(Volume(Floats({3, 17, 30, 72}), {64, 2, 3, 72}, window), kFew, 64);
}

TEST_P(HopperFloats, ConvolveVolumes) {
  const Window same = check::Sliding(1, 1, 1, 3);
  const Window uneven = {{2, 1, 1}, {1, 2, 1}, {2, 0, 1}, {0, 3, 1}};
  ExpectOfEverySchedule(Volume(Floats({2, 5, 7, 9, 72}), {96, 3, 3, 3, 72}, same, kResidual), kFew,
                        96);
  ExpectOfEverySchedule(Volume(Floats({2, 7, 6, 5, 24}), {128, 3, 2, 3, 24}, uneven), kAll, 128);
  const check::Spec x = Floats({2, 4, 5, 6, 16});
  ExpectAccepted("conv.hopper", Volume(x, {16, 1, 1, 1, 16}, check::Sliding(1, 0, 1, 3)));
  ExpectAccepted("conv.hopper", Volume(x, {16, 1, 1, 1, 16}, check::Sliding(2, 0, 1, 3)));
  ExpectAccepted("conv.hopper", Volume(x, {16, 3, 1, 1, 16}, check::Sliding(2, 2, 2, 3), kGelu));
}

TEST_P(HopperKernels, ConvolveVolumesOfFewChannels) {
  const check::Spec clip = Floats({2, 5, 12, 14, 3});
  const Window window = {{1, 2, 2}, {1, 1, 1}, {1, 3, 3}, {1, 3, 3}};
  const Window planar = {{1, 2, 2}, {1, 1, 1}, {0, 3, 3}, {0, 3, 3}};
  for (const check::Spec& x :
       {clip.Ordered({0, 4, 1, 2, 3}).StoredAs(DType::kFloat32), clip.Ordered({0, 2, 1, 3, 4})}) {
    ExpectAccepted("conv.hopper_stem", Volume(x, {64, 3, 7, 7, 3}, window));
    ExpectAccepted("conv.hopper_stem", Volume(x, {45, 1, 7, 7, 3}, planar, kGelu));
  }
  ExpectAccepted("conv.hopper_stem",
                 Volume(Floats({2, 7, 19, 9, 1}), {8, 3, 2, 3, 1}, check::Sliding(2, 3, 2, 3)));
}

TEST_P(HopperFloats, GiveEachGroupItsOwnTiles) {
  ExpectOfEverySchedule(ConvCase(GetParam(), {3, 14, 14, 72}, 72, 3, 1, 3, kResidual), kFew, 32);
  ExpectOfEverySchedule(ConvCase(GetParam(), {3, 15, 13, 144}, 208, 3, 2, 2, kGelu), kAll, 128);
  ExpectAccepted("conv.hopper", ConvCase(GetParam(), {3, 5, 7, 48}, 48, 1, 1, 2, kResidual));
  Case one_group_nan = ConvCase(GetParam(), {1, 8, 8, 48}, 48, 3, 1, 2);
  std::vector<double> pixel(48, 0.5);
  pixel[24] = NAN;
  one_group_nan.steps[0].inputs[0].values = pixel;
  ExpectAccepted("conv.hopper", one_group_nan);
}

TEST_P(HopperFloats, ReadAndWriteRowsWithGaps) {
  Case one = ConvCase(GetParam(), {3, 13, 14, 72}, 128, 3, 1, 1, kResidual);
  std::vector<check::Spec>& inputs = one.steps[0].inputs;
  inputs[0] = inputs[0].Within({3, 13, 14, 200}).Aligned(16);
  inputs.back() = inputs.back().Within({3, 13, 14, 136}).Aligned(16);
  ExpectOfEverySchedule(one.Into(inputs.back().Within({3, 13, 14, 184})), kFew, 128);
}

TEST_P(HopperKernels, SpaceOutRowsOfOddLength) {
  ExpectAccepted("matmul.hopper", Gemm(133, 415, 72, kResidual));
  ExpectAccepted("conv.hopper", ConvCase(GetParam(), {2, 9, 7, 45}, 64, 3, 1, 1, kGelu));
}

TEST_P(HopperFloats, FuseLeakyReluAndQuickGelu) {
  for (const Case& one : check::ParametricCases(GetParam())) ExpectAccepted("matmul.hopper", one);
}

TEST_P(HopperKernels, FuseEachEpilogueFormOfAnIntegerGemm) {
  for (const EpilogueForm form : kIntegerEpilogueForms) {
    if (form == EpilogueForm::kFloatResidual && GetParam() != Precision::kFp16) continue;
    ExpectAccepted("matmul.hopper", QuantizedGemm(GetParam(), DType::kUint8, {70, 208}, 80, form));
    ExpectAccepted("matmul.hopper", QuantizedGemm(GetParam(), DType::kInt8, {1, 32}, 16, form));
  }
  ExpectAccepted("matmul.hopper",
                 QuantizedGemm(GetParam(), DType::kInt8, {9, 48}, 51, EpilogueForm::kAccumulators));
}

TEST_P(HopperKernels, WalkOverManyTilesOfIntegers) {
  const bool half = GetParam() == Precision::kFp16;
  const DType type = half ? DType::kInt8 : DType::kUint8;
  const EpilogueForm form = half ? EpilogueForm::kFloatResidual : EpilogueForm::kSignedResidual;
  ExpectOfEverySchedule(QuantizedGemm(GetParam(), type, {523, 400}, 240, form), kFew);
  ExpectOfEverySchedule(
      QuantizedGemm(GetParam(), type, {133, 144}, 240, EpilogueForm::kUnsignedResidual), kAll);
  ExpectOfEverySchedule(QuantizedConv(type, {3, 13, 14, 144}, 112, 3, 1, 0), kFew);
}

TEST_P(HopperKernels, SkipTheEmptyHalfOfShortRowsOfIntegers) {
  const DType type = GetParam() == Precision::kFp16 ? DType::kUint8 : DType::kInt8;
  ExpectOfEverySchedule(
      QuantizedGemm(GetParam(), type, {523, 64}, 144, EpilogueForm::kUnroundedResidual), kFew);
  ExpectOfEverySchedule(
      QuantizedConv(type, {3, 13, 14, 48}, 112, 3, 1, 0, EpilogueForm::kCenteredBytes), kFew);
}

TEST_P(HopperKernels, FuseEachEpilogueFormOfAFloat8Gemm) {
  for (const EpilogueForm form : kFloat8EpilogueForms) {
    if (form == EpilogueForm::kFloatResidual && GetParam() != Precision::kFp16) continue;
    ExpectAccepted("matmul.hopper", QuantizedGemm(GetParam(), kFloat8, {70, 208}, 80, form));
  }
  ExpectAccepted("conv.hopper", QuantizedConv(kFloat8, {2, 9, 7, 48}, 32, 3, 2, 0));
}

TEST_P(HopperKernels, WalkOverManyTilesOfFloat8) {
  const EpilogueForm form =
      GetParam() == Precision::kFp16 ? EpilogueForm::kFloatResidual : EpilogueForm::kCenteredBytes;
  ExpectOfEverySchedule(QuantizedGemm(GetParam(), kFloat8, {395, 144}, 368, form), kFew);
  ExpectOfEverySchedule(QuantizedGemm(GetParam(), kFloat8, {261, 1168}, 176, form), kFew);
}

// Left to the tensor cores, the accumulators would stop growing long before they are complete.
TEST_P(HopperKernels, KeepEveryTermOfALongFloat8Sum) {
  constexpr int64_t kSizeK = 1 << 16;
  ProgramBuilder sum;
  sum.Input(0, DType::kFloat32);
  ExpectAccepted("matmul.hopper",
                 Case("long", GetParam(), MatMulOp{sum.program()},
                      {check::Typed(kFloat8, {2, kSizeK}).Values({1, 0.5, 0.5}),
                       check::Typed(kFloat8, {kSizeK, 16}).Values({1, 1, 0.5}).Constant()}));
}

TEST_P(HopperKernels, PadIntegersWithTheirZeroPoint) {
  ExpectAccepted("conv.hopper_unfolded",
                 QuantizedConv(DType::kUint8, {2, 19, 17, 3}, 32, 7, 2, 114));
  ExpectAccepted("conv.hopper_stem", QuantizedConv(DType::kUint8, {2, 45, 70, 3}, 80, 7, 2, 114));
  ExpectAccepted("conv.hopper_stem", QuantizedConv(DType::kInt8, {70, 17, 33, 4}, 16, 3, 1, -5));
  ExpectAccepted("conv.hopper_stem",
                 QuantizedConv(DType::kInt8, {1, 9, 9, 1}, 10, 3, 1, 0, EpilogueForm::kGelu));
  ExpectAccepted("conv.hopper_unfolded", QuantizedConv(DType::kInt8, {2, 9, 7, 48}, 16, 3, 1, -5));
  ExpectAccepted("conv.hopper", QuantizedConv(DType::kInt8, {2, 9, 7, 48}, 16, 1, 2, -5));
}

TEST_P(HopperKernels, ConvolveImagesOfFewChannels) {
  ExpectAccepted("conv.hopper_stem", ConvCase(GetParam(), {2, 45, 70, 3}, 64, 7, 2, 1, kGelu));
  ExpectAccepted("conv.hopper_stem", ConvCase(GetParam(), {1, 33, 35, 1}, 72, 5, 1, 1, kGelu));
  // More tiles than blocks.
  ExpectAccepted("conv.hopper_stem", ConvCase(GetParam(), {70, 17, 33, 4}, 10, 3, 1, 1, kGelu));
  ExpectAccepted("conv.hopper_unfolded",
                 ConvCase(GetParam(), {2, 48, 32, 3}, 40, 16, 16, 1, kResidual));
}

TEST_P(HopperFloats, StoreOddRowsAndFloat32) {
  ExpectAccepted("matmul.hopper", Gemm(3, 2048, 1001, kGelu));
  ExpectAccepted("matmul.hopper",
                 Gemm(3, 2048, 1001, kGelu).Into(Floats({}).StoredAs(DType::kFloat32)));
}

INSTANTIATE_TEST_SUITE_P(Precisions, HopperKernels,
                         testing::Values(Precision::kFp16, Precision::kBf16),
                         [](const auto& info) { return NameOf(info.param); });
INSTANTIATE_TEST_SUITE_P(Precisions, HopperFloats,
                         testing::Values(Precision::kFp32, Precision::kFp16, Precision::kBf16),
                         PrecisionName);

}  // namespace
}  // namespace tiercel::cuda::gemm
