#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "text/sampling/sampler.h"
#include "text/sampling/stop_strings.h"

namespace tiercel::text {
namespace {

class SamplerTest : public testing::Test {
 protected:
  Result<int32_t> TryChoose(const std::vector<float>& logits, const Sampling& sampling,
                            const SamplingContext& context = {}) {
    TIERCEL_TRY(sampler_.Initialize(logits.size()));
    return sampler_.Choose(logits, sampling, context);
  }
  int32_t Choose(const std::vector<float>& logits, const Sampling& sampling,
                 const SamplingContext& context = {}) {
    const Result<int32_t> token = TryChoose(logits, sampling, context);
    return token.ok() ? *token : -1;
  }

  Allocator memory_;
  Sampler sampler_{memory_};
};

TEST_F(SamplerTest, ASummaryGivesTheRowsChoiceOrNone) {
  constexpr size_t kVocabulary = 300;
  ASSERT_TRUE(sampler_.Initialize(kVocabulary).ok());
  std::mt19937 random(0);
  const auto one_of = [&](auto... values) {
    return std::array{values...}[random() % sizeof...(values)];
  };
  int given = 0;
  int refused = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    // Coarse steps make ties.
    std::normal_distribution<float> normal(0, one_of(0.3F, 2.0F, 6.0F));
    const float step = one_of(1.0F, 0x1p-12F);
    std::vector<float> logits(kVocabulary);
    for (float& logit : logits) logit = std::round(normal(random) / step) * step;
    std::vector<int32_t> order(kVocabulary);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, random);
    std::ranges::sort(order, [&](int32_t a, int32_t b) { return logits[a] > logits[b]; });
    const Sampling sampling = {.repetition_penalty = one_of(1.0F, 1.0F, 1.5F, 0.5F),
                               .presence_penalty = one_of(0.0F, 0.0F, 9.0F),
                               .temperature = one_of(0.0F, 0.5F, 1.5F),
                               .top_k = one_of(0, 0, 5, 63, 64, 300),
                               .top_p = one_of(1.0F, 0.5F, 0.97F),
                               .min_p = one_of(0.0F, 0.1F),
                               .seed = random()};
    const SummaryKind kind = SummaryKind::For(sampling, kVocabulary);
    if (!kind.top) continue;
    std::vector<float> sorted;
    double total = 0;
    for (const int32_t token : order) {
      sorted.push_back(logits[token]);
      total += std::exp((logits[token] - sorted[0]) * ScaleOf(sampling.temperature));
    }
    const Summary summary = {kind,          {}, order.data(),
                             sorted.data(), 0,  kind.drawn ? static_cast<float>(total) : 0};
    const SamplingContext context = {std::span(order).subspan(random() % 3, 1 + random() % 90), 1};
    const std::optional<int32_t> choice = *sampler_.ChooseFrom(summary, sampling, context);
    ++(choice ? given : refused);
    if (choice) {
      ASSERT_EQ(*choice, Choose(logits, sampling, context)) << trial;
    }
  }
  EXPECT_GT(given, 500);
  EXPECT_GT(refused, 100);
}

TEST_F(SamplerTest, AFinalSummaryThatIsNotFiniteIsAnError) {
  ASSERT_TRUE(sampler_.Initialize(100).ok());
  for (const Summary& summary : {Summary{.kind = {.best = true}, .best = {3, INFINITY}},
                                 Summary{.kind = {.drawn = true}, .total_weight = NAN}}) {
    EXPECT_EQ(sampler_.ChooseFrom(summary, {}, {}).status().code(), StatusCode::kInvalidModel);
  }
}

// The definition, by sorting.
std::vector<double> Probabilities(const std::vector<float>& logits, const Sampling& sampling) {
  std::vector<size_t> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](size_t a, size_t b) { return logits[a] > logits[b]; });
  const float maximum = logits[order[0]];
  const auto weight = [&](size_t i) {
    return std::exp((logits[i] - maximum) / static_cast<double>(sampling.temperature));
  };
  if (sampling.top_k > 0) order.resize(std::min<size_t>(order.size(), sampling.top_k));
  double total = 0;
  for (const size_t i : order) total += weight(i);
  std::vector<double> result(logits.size());
  double kept = 0;
  for (const size_t i : order) {
    if ((kept > 0 && kept >= sampling.top_p * total) || weight(i) < sampling.min_p) break;
    kept += result[i] = weight(i);
  }
  for (double& probability : result) probability /= kept;
  return result;
}

TEST_F(SamplerTest, DrawsFollowTheDefinition) {
  constexpr int kDraws = 2000;
  std::mt19937 random(1);
  for (int trial = 0; trial < 100; ++trial) {
    std::vector<float> logits(1 + random() % 700);
    std::normal_distribution<float> normal(5, trial % 2 == 0 ? 4 : 0.5);
    for (float& logit : logits) logit = normal(random);
    for (size_t i = 1; i < logits.size(); i += 7) logits[i] = -INFINITY;
    const auto one_of = [&](std::vector<float> values) { return values[random() % values.size()]; };
    Sampling sampling = {.temperature = one_of({0.3, 1, 2}),
                         .top_k = static_cast<int32_t>(one_of({0, 0, 1, 5, 40, 690})),
                         .top_p = one_of({1, 1, 0, 0.5, 0.95}),
                         .min_p = one_of({0, 0, 0.1})};
    const std::vector<double> expected = Probabilities(logits, sampling);
    std::vector<int> counts(logits.size());
    for (int draw = 0; draw < kDraws; ++draw) {
      sampling.seed = trial * kDraws + draw;
      ++counts.at(Choose(logits, sampling));
    }
    // Kolmogorov and Smirnov's test, at a level of 1e-5.
    double gap = 0;
    for (size_t i = 0; i < logits.size(); ++i) {
      ASSERT_TRUE(expected[i] > 0 || counts[i] == 0) << trial << ": " << i;
      ASSERT_TRUE(expected[i] * kDraws < 20 || counts[i] > 0) << trial << ": " << i;
      gap += expected[i] - counts[i] / static_cast<double>(kDraws);
      ASSERT_LT(std::abs(gap), 2.47 / std::sqrt(kDraws)) << trial;
    }
  }
}

TEST_F(SamplerTest, OneSeedDrawsAnewAtEachPosition) {
  const std::vector<float> logits(1000, 0);
  std::vector<int32_t> reply;
  while (reply.size() < 20) reply.push_back(Choose(logits, {.seed = 3}, {reply}));
  EXPECT_EQ(Choose(logits, {.seed = 3}, {std::span(reply).first(7)}), reply[7]);
  std::ranges::sort(reply);
  EXPECT_LT(std::ranges::unique(reply).size(), 3U);
}

TEST_F(SamplerTest, GreedyTakesTheFirstOfTheLikeliest) {
  std::vector<float> logits(200, -3);
  logits[70] = logits[199] = -1;
  EXPECT_EQ(Choose(logits, {.temperature = 0}), 70);
  logits[199] = 0;
  EXPECT_EQ(Choose(logits, {.temperature = 0}), 199);
  EXPECT_EQ(Choose(logits, {.temperature = 1e-44F, .top_p = 0.5}), 199);
}

TEST_F(SamplerTest, PenaltiesBiasesAndMasksApply) {
  const std::vector<int32_t> tokens = {0, 0, 1, 1, 2};
  const SamplingContext context = {tokens, 2};
  const auto greedy = [&](const std::vector<float>& logits, Sampling sampling) {
    sampling.temperature = 0;
    return Choose(logits, sampling, context);
  };
  EXPECT_EQ(greedy({4, 0, 0, 1.9}, {.repetition_penalty = 2}), 0);
  EXPECT_EQ(greedy({4, 0, 0, 2.1}, {.repetition_penalty = 2}), 3);
  EXPECT_EQ(greedy({-1, -9, -9, -1.9}, {.repetition_penalty = 2}), 3);
  EXPECT_EQ(greedy({3, 4.1, 4, 0}, {.presence_penalty = 1}), 1);
  EXPECT_EQ(greedy({3, 3.9, 3.9, 0}, {.presence_penalty = 1}), 0);
  EXPECT_EQ(greedy({2, 4.9, 4, 0}, {.frequency_penalty = 1}), 2);
  const TokenScore biases[] = {{3, 5}, {1, -INFINITY}};
  EXPECT_EQ(greedy({4, 9, 0, 0}, {.biases = biases}), 3);
  std::vector<uint8_t> allowed = {0, 0, 1, 0};
  EXPECT_EQ(Choose({9, 9, -200, 9}, {}, {.allowed = allowed}), 2);
  allowed[2] = 0;
  EXPECT_STREQ(TryChoose({9, 9, 9, 9}, {}, {.allowed = allowed}).status().message(),
               "the mask and the biases allow no token");
}

TEST_F(SamplerTest, RefusesWhatIsNotFinite) {
  for (const float bad : {NAN, INFINITY}) {
    for (const size_t place : {0, 5, 63, 129}) {
      std::vector<float> logits(130, 1);
      logits[place] = bad;
      EXPECT_EQ(TryChoose(logits, {}).status().code(), StatusCode::kInvalidModel);
    }
  }
  EXPECT_FALSE(CheckSampling({.temperature = NAN}, 4).ok());
  EXPECT_STREQ(CheckSampling({.top_p = 2}, 4).message(), "top_p: expected 0 to 1, found 2");
  const TokenScore outside[] = {{-1, 0}};
  EXPECT_FALSE(CheckSampling({.biases = outside}, 4).ok());
}

TEST_F(SamplerTest, ScoresAreLogProbabilities) {
  std::vector<float> logits(300, -INFINITY);
  logits[299] = 7 + std::log(0.5F);
  logits[3] = 7 + std::log(0.3F);
  logits[100] = 7 + std::log(0.2F);
  ASSERT_TRUE(sampler_.Initialize(logits.size()).ok());
  TokenScore likeliest[4];
  EXPECT_NEAR(*sampler_.Score(logits, 100, likeliest), std::log(0.2), 1e-6);
  EXPECT_EQ(likeliest[0].token, 299);
  EXPECT_EQ(likeliest[1].token, 3);
  EXPECT_NEAR(likeliest[1].score, std::log(0.3), 1e-6);
  EXPECT_EQ(likeliest[3].score, -INFINITY);
}

TEST(StopStringsTest, NoPieceShowsAPartOfOne) {
  std::mt19937 random(2);
  const auto letters = [&](size_t count) {
    std::string text;
    while (text.size() < count) text += "abc"[random() % 3];
    return text;
  };
  Allocator memory;
  for (int trial = 0; trial < 2000; ++trial) {
    const std::string strings[] = {letters(2 + random() % 5), letters(2 + random() % 5)};
    StopStrings stops(memory);
    for (const std::string& stop : strings) ASSERT_TRUE(stops.Add(stop).ok());
    std::string text;
    size_t shown = 0;
    for (bool has_stopped = false; !has_stopped;) {
      text += letters(random() % 4);
      const StopStrings::Match match = stops.Find(std::string_view(text).substr(shown));
      shown += match.settled;
      const size_t first = std::min(text.find(strings[0]), text.find(strings[1]));
      has_stopped = first != std::string::npos;
      ASSERT_EQ(match.stops, has_stopped);
      ASSERT_TRUE(has_stopped ? shown == first : text.size() - shown < 6);
    }
  }
  EXPECT_FALSE(StopStrings(memory).Add("").ok());
}

}  // namespace
}  // namespace tiercel::text
