#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <filesystem>
#include <random>

#include "tiercel/tiercel_convert.hpp"
#include "tiercel/tiercel_quantize.hpp"

namespace tiercel {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

constexpr const char* kDigits = "examples/digits/digits.onnx";

class Quantizing : public ::testing::Test {
 protected:
  ~Quantizing() override { std::filesystem::remove(target); }

  NamedTensors Noise() {
    const Tensor pictures = Tensor::Create(TIERCEL_FLOAT32, {8, 1, 8, 8});
    for (size_t i = 0; i < pictures.element_count(); ++i)
      pictures.data<float>()[i] = std::uniform_real_distribution<float>()(random);
    return {{"input", pictures}};
  }

  std::mt19937 random;
  const std::string target = ::testing::TempDir() + "quantized.tier";
};

TEST_F(Quantizing, WithNoSampleTheBudgetIsHeldOnSyntheticInputs) {
  Quantizer strict(kDigits, {.method = "dynamic-int8", .max_error = 1e-6});
  strict.Finish();
  EXPECT_THAT([&] { strict.Write(target); }, ThrowsMessage<Error>(HasSubstr("at most 1e-06")));
  EXPECT_FALSE(std::filesystem::exists(target));
  Quantizer quantizer(kDigits, {.method = "dynamic-int8"});
  quantizer.Finish();
  quantizer.Write(target);
  EXPECT_EQ(quantizer.summary().test_sample_count, 0);
  EXPECT_EQ(LoadAny(target).outputs()[0].name, "logits");
}

TEST_F(Quantizing, TheBudgetHoldsOnSamplesThatAreComparedAfterFinishing) {
  const NamedTensors seen = Noise();
  const NamedTensors unseen = Noise();
  const auto compared = [&](double max_error) {
    Quantizer quantizer(kDigits, {.max_error = max_error});
    quantizer.Calibrate({{"input", Tensor::Wrap(seen[0].tensor.data<float>(), {1, 1, 8, 8})}});
    quantizer.Finish();
    EXPECT_EQ(quantizer.summary().seen_sample_count, 1);
    quantizer.Compare(unseen);
    EXPECT_EQ(quantizer.summary().seen_sample_count, 0);
    return quantizer;
  };
  const double budget = 0.9 * compared(0).outputs()[0].error;
  Quantizer quantizer = compared(budget);
  const tiercel_quantized_output* output = tiercel_quantizer_output(quantizer.get(), 0);
  quantizer.Write(target);
  EXPECT_LE(output->error, budget);
  EXPECT_GT(quantizer.summary().first_error, budget);

  const Tensor exact = Session(LoadAny(kDigits)).Run(unseen)[0].tensor;
  const Tensor found = Session(LoadAny(target)).Run(unseen)[0].tensor;
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < exact.element_count(); ++i) {
    error = std::hypot(error, exact.data<float>()[i] - found.data<float>()[i]);
    size = std::hypot(size, exact.data<float>()[i]);
  }
  EXPECT_NEAR(error / size, output->error, 1e-5);
}

}  // namespace
}  // namespace tiercel
