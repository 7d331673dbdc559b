#include "convert/quantize/search.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>

namespace tiercel::quantize {
namespace {

using ::testing::ElementsAre;
using ::testing::IsSupersetOf;

constexpr double kBudget = 0.1;

// Steps whose errors add in squares, by default with guesses that tell nothing.
struct Search {
  explicit Search(const std::vector<double>& errors, std::vector<double> guesses = {}) {
    guesses.resize(errors.size(), 0.01);
    const auto error_of = [&](const std::vector<bool>& quantized) {
      double loss = 0;
      for (size_t i = 0; i < errors.size(); ++i) loss += quantized[i] ? errors[i] * errors[i] : 0;
      return std::sqrt(loss);
    };
    const Trial trial = [&](const std::vector<bool>& quantized) {
      ++trials;
      std::vector<size_t> spared;
      for (size_t i = 0; i < errors.size(); ++i) {
        if (!quantized[i]) spared.push_back(i);
      }
      EXPECT_LT(spared.size(), errors.size());
      const double error = error_of(quantized);
      if (error <= kBudget && (in_float.empty() || spared.size() < in_float.size()))
        in_float = spared;
      return error;
    };
    estimates =
        SearchForLossySteps(guesses, error_of(std::vector(errors.size(), true)), kBudget, trial);
    EXPECT_LE(trials, MostTrials(errors.size()));
  }

  size_t trials = 0;
  std::vector<size_t> in_float;
  std::vector<double> estimates;
};

TEST(Search, FindsOneLossyStepAnywhereInFewTrials) {
  for (size_t culprit = 0; culprit < 100; ++culprit) {
    std::vector errors(100, 0.005);
    errors[culprit] = 0.4;
    const Search search(errors);
    EXPECT_THAT(search.in_float, ElementsAre(culprit));
    EXPECT_NEAR(search.estimates[culprit], 0.4, 1e-6);
    EXPECT_LE(search.trials, 15);
  }
}

TEST(Search, FindsStepsThatGiveNaN) {
  std::vector errors(8, 0.005);
  errors[1] = errors[6] = NAN;
  EXPECT_THAT(Search(errors).in_float, ElementsAre(1, 6));
}

TEST(Search, FindsSeveralThoughTheGuessesMislead) {
  std::vector errors(60, 0.002);
  std::vector<double> guesses(60);
  for (size_t i = 0; i < 60; ++i) guesses[i] = 1.0 / static_cast<double>(10 + i * i);
  errors[29] = errors[59] = 0.2;
  EXPECT_THAT(Search(errors, guesses).in_float, ElementsAre(29, 59));
  // With more of them the trials run out, and some sound steps stay in float too.
  errors[14] = errors[44] = 0.2;
  const Search search(errors, guesses);
  EXPECT_THAT(search.in_float, IsSupersetOf({14, 29, 44, 59}));
  EXPECT_LE(search.in_float.size(), 12);
}

TEST(Search, SparesJustEnoughOfEqualSteps) {
  // 59 of them give 0.0999.
  EXPECT_EQ(Search(std::vector(200, 0.013)).in_float.size(), 200 - 59);
}

TEST(Search, EndsIfEveryStepLosesTooMuch) {
  for (const size_t count : {1, 2, 3, 50})
    EXPECT_THAT(Search(std::vector(count, 0.2)).in_float, ElementsAre());
}

}  // namespace
}  // namespace tiercel::quantize
