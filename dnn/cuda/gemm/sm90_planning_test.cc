#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bit>
#include <cfloat>
#include <set>
#include <vector>

#include "dnn/cuda/gemm/float32_weights.cuh"
#include "dnn/cuda/gemm/sm90_cost_model.h"
#include "dnn/cuda/gemm/sm90_gemm_launch.h"
#include "dnn/cuda/gemm/sm90_plan_choice.h"
#include "dnn/cuda/testing/described_gpu.h"
#include "dnn/cuda/testing/fixture.h"
#include "dnn/testing/catalogue.h"
#include "dnn/testing/checker.h"

namespace tiercel::cuda::gemm {
namespace {

DeviceLimits Hopper(int multiprocessors) {
  DeviceLimits limits = LimitsOf(Card::kH100);
  limits.multiprocessors = multiprocessors;
  return limits;
}

std::vector<GemmShape> Shapes() {
  std::vector<GemmShape> shapes;
  for (const int channels : {8, 200, 4096}) {
    for (const int columns : {1, 72, 1000, 50000}) {
      for (const int rows : {1, 197, 100000}) {
        shapes.push_back({.images = rows, .channels = channels, .columns = columns});
      }
      for (const ConvAxis& axis : {ConvAxis{7, 3, 1, 1, 1, 1}, ConvAxis{57, 5, 2, 2, 0, 3}}) {
        shapes.push_back({3, axis, axis, channels, columns, columns % 8 == 0, columns % 8 == 0});
      }
    }
  }
  for (GemmShape shape : std::vector(shapes)) {
    shape.type = DType::kFloat32;
    shape.residual_bytes = 4;
    shapes.push_back(shape);
  }
  return shapes;
}

void ExpectSound(const GemmShape& shape, const GemmPlan& plan, const DeviceLimits& limits) {
  SCOPED_TRACE(NameOf(plan.schedule).data());
  const GemmSchedule& schedule = plan.schedule;
  const GemmLaunch launch(shape, plan, shape.channels, {});
  EXPECT_STREQ(WhyLaunchUnsupported(launch.config(), limits), nullptr);
  EXPECT_LE(plan.blocks(), limits.multiprocessors * schedule.resident);
  EXPECT_GE(plan.rows, shape.rows());
  EXPECT_GE(plan.row_units * plan.cluster_for(ClusterMode::kShareWeights) * schedule.tile.rows,
            plan.rows);
  EXPECT_GE(
      plan.column_units * plan.cluster_for(ClusterMode::kShareActivations) * schedule.tile.columns,
      shape.columns);
  EXPECT_GE(plan.clusters * plan.rounds, plan.row_units * plan.column_units);
  EXPECT_EQ(plan.steps * plan.blocks_per_step, shape.taps() * shape.channel_blocks());
  EXPECT_GE(std::min(plan.activation_stages, plan.weight_stages), 1);
  EXPECT_LE(std::max(plan.activation_stages, plan.weight_stages), kMaxStages);
}

TEST(HopperPlans, CoverTheirShapeAndFitTheGpu) {
  for (const DeviceLimits& limits : {Hopper(132), Hopper(16)}) {
    for (const GemmShape& shape : Shapes()) {
      if (WhyGemmUnsupported(shape) != nullptr) continue;
      int plans = 0;
      ForEachPlan(shape, MachineOf(limits), [&](const GemmPlan& plan) {
        ExpectSound(shape, plan, limits);
        ++plans;
      });
      EXPECT_GT(plans, 0);
    }
  }
}

TEST(HopperPlans, NameWhatTheKernelCannotDo) {
  EXPECT_STREQ(WhyGemmUnsupported({.images = 9, .channels = 64, .columns = 64}), nullptr);
  EXPECT_STREQ(WhyGemmUnsupported({.channels = 12, .columns = 8}),
               "rows that are not a multiple of 16 bytes");
  EXPECT_STREQ(WhyGemmUnsupported({.x = {.input = 99, .stride = 9}, .channels = 8, .columns = 8}),
               "a stride above 8");
  EXPECT_STREQ(WhyGemmUnsupported({.images = INT32_MAX, .channels = 8, .columns = 8}),
               "a tensor too large for the kernel's indices");
}

TEST(HopperPlans, SplitALargeKOfFewRowsButNotOfMany) {
  const Machine machine = MachineOf(Hopper(132));
  const auto cluster_mode = [&](int rows) {
    return RankSchedules({.images = rows, .channels = 8192, .columns = 512}, machine)[0]
        .cluster_mode;
  };
  EXPECT_EQ(cluster_mode(40), ClusterMode::kSplitK);
  EXPECT_NE(cluster_mode(40000), ClusterMode::kSplitK);
}

TEST(HopperPlans, FitTheClustersOfASmallGpu) {
  DeviceLimits limits = Hopper(16);
  for (const int largest : {1, 2, 4}) {
    limits.max_cluster_blocks = largest;
    int found = 0;
    ForEachPlan({.images = 40, .channels = 8192, .columns = 64}, MachineOf(limits),
                [&](const GemmPlan& plan) { found = std::max(found, plan.schedule.cluster); });
    EXPECT_EQ(found, largest);
  }
}

TEST(HopperPlans, AreTheBestForTheirOwnRowsWhateverCameBefore) {
  DescribedGpu gpu(Card::kH100, {});
  const DeviceLimits& limits = gpu.device().limits();
  for (int rows = 1; rows < 1500; rows += 7) {
    for (const int columns : {768, 3072}) {
      const GemmShape shape = {.images = rows, .channels = 768, .columns = columns};
      const std::optional<GemmPlan> plan = ChoosePlan(gpu.device(), shape);
      if (!plan) FAIL() << rows;
      ExpectSound(shape, *plan, limits);
      EXPECT_EQ(plan->rows, rows);
      EXPECT_EQ(NameOf(plan->schedule), NameOf(RankSchedules(shape, MachineOf(limits))[0])) << rows;
    }
  }
}

TEST(HopperPlans, NeedNoMoreCodeAfterTheFirstGemm) {
  DescribedGpu gpu(Card::kH100, {"*.hopper*"});
  check::Checker checker(gpu.device(), check::Mode::kPrepareOnly);
  const auto takers = [&](int64_t rows) {
    return checker
        .Expect(check::MatMulCase(Precision::kFp16, check::Floats({rows, 64}),
                                  check::Floats({64, 256}).Constant()))
        .accepted;
  };
  EXPECT_THAT(takers(9), testing::Contains("matmul.hopper"));
  gpu.driver().cuModuleGetFunction = [](auto...) { return CUDA_ERROR_NOT_FOUND; };
  for (const int64_t rows : {300, 3000, 30000}) {
    EXPECT_THAT(takers(rows), testing::Contains("matmul.hopper")) << rows;
  }
}

TEST(HopperPlans, TakeFloat32UnlessItHasFewChannelsOrMayBeRounded) {
  const auto gemm = [](Precision precision, int64_t k_size) {
    return check::MatMulCase(precision, check::Floats({99, k_size}),
                             check::Floats({k_size, 40}).Constant());
  };
  EXPECT_THAT(
      Choices(Card::kH100, {"*.hopper*"},
              {gemm(Precision::kFp32, 16), gemm(Precision::kFp32, 12), gemm(Precision::kTf32, 16)}),
      testing::ElementsAre("matmul.hopper", "", ""));
}

TEST(HopperDivisor, AgreesWithDivision) {
  for (const int divisor : {1, 2, 3, 7, 132, 65537, INT32_MAX}) {
    for (const int dividend : {0, 1, divisor - 1, divisor, 123456789, INT32_MAX}) {
      EXPECT_EQ(Divisor(divisor).Quotient(dividend), dividend / divisor);
      EXPECT_EQ(Divisor(divisor).Remainder(dividend), dividend % divisor);
    }
  }
}

TEST(HopperPacking, GivesEachWeightAPlaceOfItsOwn) {
  for (const DType type : {DType::kFloat16, DType::kFloat32}) {
    const PackedWeights layout = {.columns = 72, .blocks = 3, .type = type};
    std::set<int64_t> places;
    for (int column = 0; column < 72; ++column) {
      for (int byte = 0; byte < 3 * kRowBytes; ++byte) {
        places.insert(layout.OffsetOf(column, byte));
      }
    }
    EXPECT_EQ(places.size(), 72 * 3 * kRowBytes);
    EXPECT_LT(*places.rbegin(), 3 * layout.block_bytes());
  }
}

TEST(HopperPacking, SplitsFloat32WithinAUnitOrTwoAndShortNumbersExactly) {
  const PackedWeights layout = {.columns = 1, .blocks = 1, .type = DType::kFloat32};
  const auto decoded = [&](float weight) {
    std::vector<float> packed(layout.bytes() / sizeof(float), weight);
    EncodeFloat32(layout, packed.data());
    const uint32_t high = std::bit_cast<uint32_t>(packed[0]) & ~kTf32LastBits;
    const double low = packed[0] - std::bit_cast<float>(high | kTf32HalfUnit);
    return 2 * (std::bit_cast<float>(high) + low);
  };
  for (const float weight : {0.0f, 1.0f, -0.375f, 4095.0f, -65535.0f, 8193.0f, 0x1p-140f}) {
    EXPECT_EQ(decoded(weight), weight);
  }
  for (const float weight :
       {0.1f, -1.99991f, 0.99999994f, FLT_MAX, 3.99991f * FLT_MIN, 1.99991f * FLT_MIN}) {
    EXPECT_NEAR(decoded(weight) / weight, 1, 2 * FLT_EPSILON) << weight;
  }
}

}  // namespace
}  // namespace tiercel::cuda::gemm
