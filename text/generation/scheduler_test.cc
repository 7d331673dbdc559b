#include "text/generation/scheduler.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <optional>
#include <random>
#include <set>
#include <vector>

namespace tiercel::text {
namespace {

using Tokens = std::vector<int32_t>;

constexpr size_t kVocabulary = 11;
constexpr size_t kPageSize = 4;
constexpr int32_t kEnd = 10;

uint64_t Extend(uint64_t state, int32_t token) { return (state + token + 1) * 0x9e3779b97f4a7c15; }

// Depends on every token, and mostly repeats the text so that drafts often agree.
std::vector<float> LogitsAfter(const Tokens& tokens) {
  uint64_t state = 0;
  for (const int32_t token : tokens) state = Extend(state, token);
  std::vector<float> logits;
  while (logits.size() < kVocabulary) {
    state = Extend(state ^ (state >> 29), 0);
    logits.push_back(static_cast<float>(state >> 56) / 64);
  }
  logits[kEnd] -= 1.5;
  if (tokens.size() >= 5) logits[tokens[tokens.size() - 5]] += 3;
  return logits;
}

// Its pages hold the tokens themselves, so a wrong page gives wrong logits.
class FakeDecoder final : public Decoder {
 public:
  explicit FakeDecoder(const Scheduler::Options& options)
      : options_(options), cache_(options.pool.page_count * kPageSize) {}

  size_t MostTurns() const override { return most_turns; }

  Status Run(std::span<const Chunk> chunks, size_t turns, FunctionRef<bool()>) override {
    std::vector<Chunk> next(chunks.begin(), chunks.end());
    chosen_.assign(turns, {});
    for (size_t turn = 0; turn < turns; ++turn) {
      TIERCEL_TRY(RunTurn(next, chosen_[turn]));
      for (size_t i = 0; i < next.size() && turn + 1 < turns; ++i) {
        EXPECT_EQ(next[i].rows(), 1U);
        EXPECT_TRUE(chosen_[turn].at(i).kind.IsFinal());
        next[i].tokens = {&chosen_[turn][i].best.token, 1};
        ++next[i].position;
      }
    }
    ++steps;
    return {};
  }

  Summary SummaryOf(size_t row, size_t turn) const override { return chosen_.at(turn).at(row); }
  Result<std::span<const float>> LogitsOf(size_t row) override {
    EXPECT_EQ(chosen_.size(), 1U);
    return std::span<const float>(logits_.at(row));
  }

  size_t steps = 0;
  size_t rows = 0;
  size_t affordable_rows = SIZE_MAX;
  size_t most_turns = 1;  // More makes it summarize, but only for greedy choices.

 private:
  Status RunTurn(std::span<const Chunk> chunks, std::vector<Summary>& summaries) {
    const auto slot = [](const Chunk& chunk, size_t position) {
      EXPECT_LT(position / kPageSize, chunk.pages.size());
      return chunk.pages[position / kPageSize] * kPageSize + position % kPageSize;
    };
    std::set<size_t> written;
    for (const Chunk& chunk : chunks) {
      for (size_t i = 0; i < chunk.rows(); ++i) {
        const size_t given = chunk.tokens.size();
        const size_t place = slot(chunk, chunk.position + i);
        cache_.at(place) = i < given ? chunk.tokens[i] : chunk.draft[i - given];
        EXPECT_TRUE(written.insert(place).second);
      }
    }
    EXPECT_LE(written.size(), options_.step_tokens);
    EXPECT_LE(chunks.size(), options_.max_running);
    if (written.size() > affordable_rows) return Error(StatusCode::kOutOfMemory, "too many rows");
    rows += written.size();
    logits_.clear();
    for (const Chunk& chunk : chunks) {
      Tokens seen;
      for (size_t end = chunk.position + chunk.rows(); seen.size() < end;) {
        seen.push_back(cache_.at(slot(chunk, seen.size())));
        if (seen.size() + chunk.logit_rows <= end) continue;
        const std::vector<float>& logits = logits_.emplace_back(LogitsAfter(seen));
        const auto best = std::ranges::max_element(logits);
        const bool is_greedy = most_turns > 1 && chunk.sampling != nullptr &&
                               SummaryKind::For(*chunk.sampling, kVocabulary).best;
        summaries.push_back({.kind = {.best = is_greedy},
                             .best = {static_cast<int32_t>(best - logits.begin()), *best}});
      }
    }
    return {};
  }

  Scheduler::Options options_;
  Tokens cache_;
  std::vector<std::vector<float>> logits_;
  std::vector<std::vector<Summary>> chosen_;  // In each turn.
};

struct Transcript {
  Tokens tokens;
  std::vector<float> scores;  // Of the prompt, and then of the reply.
  bool operator==(const Transcript&) const = default;
};

class FakeRequest final : public Sequence {
 public:
  FakeRequest(Allocator& memory, Tokens given, size_t max_tokens)
      : Sequence(memory), prompt(std::move(given)) {
    for (const int32_t token : prompt) EXPECT_TRUE(tokens.Append(token).ok());
    max_size = prompt.size() + max_tokens;
    wants_scores = true;
    sampling.temperature = 0;
  }

  Result<bool> OnToken(TokenScore token, std::span<const TokenScore>) override {
    reply.tokens.push_back(token.token);
    if (wants_scores) reply.scores.push_back(token.score);
    return token.token != kEnd;
  }
  Status OnPromptScore(float score) override {
    reply.scores.push_back(score);
    return {};
  }
  void OnEnd(Status status) override {
    EXPECT_FALSE(end.has_value());
    end = status.code();
  }

  static std::vector<uint8_t> MaskAt(size_t index) {
    std::vector<uint8_t> mask(kVocabulary, 1);
    mask[index % kVocabulary] = mask[index * 3 % kVocabulary] = 0;
    return mask;
  }
  void RenewMask() {
    std::ranges::copy(MaskAt(reply.tokens.size()), allowed.begin());
    awaits_mask = false;
  }

  // With no cache, no batch and no draft.
  Transcript Expected(Allocator& memory) const {
    Sampler sampler(memory);
    EXPECT_TRUE(sampler.Initialize(kVocabulary).ok());
    Transcript expected;
    for (size_t i = 1; scores_prompt && i < prompt.size(); ++i) {
      const std::vector<float> logits = LogitsAfter({prompt.begin(), prompt.begin() + i});
      expected.scores.push_back(*sampler.Score(logits, prompt[i], {}));
    }
    for (Tokens all = prompt; all.size() < max_size && all.back() != kEnd;) {
      const std::vector<float> logits = LogitsAfter(all);
      std::vector<uint8_t> mask = MaskAt(expected.tokens.size());
      mask.resize(allowed.size());
      all.push_back(*sampler.Choose(logits, sampling, {all, prompt.size(), mask}));
      expected.tokens.push_back(all.back());
      if (wants_scores) expected.scores.push_back(*sampler.Score(logits, all.back(), {}));
    }
    return expected;
  }

  Tokens prompt;
  Transcript reply;
  std::optional<StatusCode> end;
};

struct Rig {
  explicit Rig(const Scheduler::Options& options)
      : decoder(options), scheduler(memory, decoder, options) {
    EXPECT_TRUE(scheduler.Initialize().ok());
  }
  FakeRequest& Make(const Tokens& prompt, size_t max_tokens) {
    return requests.emplace_back(memory, prompt, max_tokens);
  }
  FakeRequest& Add(const Tokens& prompt, size_t max_tokens) {
    scheduler.Add(Make(prompt, max_tokens));
    return requests.back();
  }
  void Finish() {
    while (scheduler.Step()) continue;
  }

  Allocator memory;
  FakeDecoder decoder;
  Scheduler scheduler;
  std::deque<FakeRequest> requests;
};

Tokens RandomTokens(std::mt19937& random, size_t count) {
  Tokens tokens(count);
  for (int32_t& token : tokens) token = static_cast<int32_t>(random() % kEnd);
  return tokens;
}

Scheduler::Options Roomy() { return {kVocabulary, {100, kPageSize}, 64, 8, 0}; }

TEST(SchedulerTest, NoOrderOfEventsChangesAReply) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const size_t page_count = 2 + random() % 40;
    const size_t capacity = page_count * kPageSize;
    Rig rig({kVocabulary,
             {page_count, kPageSize, random() % 2 == 0 ? SIZE_MAX : random() % 4},
             1 + random() % (seed % 3 == 0 ? 200 : 20),
             1 + random() % 8,
             random() % 20});
    if (seed % 7 == 0) rig.decoder.affordable_rows = 1 + random() % 9;
    if (seed % 2 == 0) rig.decoder.most_turns = 2 + seed / 2 % 5;
    const Tokens common = RandomTokens(random, capacity);
    for (int turn = 0; rig.requests.size() < 20 || !rig.scheduler.empty(); ++turn) {
      ASSERT_LT(turn, 100'000);
      while (rig.requests.size() < 20 && random() % 4 == 0) {
        Tokens prompt = RandomTokens(random, 1 + random() % (capacity >> (random() % 3)));
        if (!rig.requests.empty() && random() % 4 == 0) prompt = rig.requests.back().prompt;
        std::copy_n(common.begin(), random() % (prompt.size() + 1), prompt.begin());
        FakeRequest& request = rig.Make(prompt, random() % (capacity - prompt.size() + 1));
        request.sampling = {.presence_penalty = random() % 4 == 0 ? 0.5F : 0,
                            .temperature = random() % 2 == 0 ? 0 : 0.7F,
                            .seed = random()};
        if (rig.decoder.most_turns > 1) {
          request.sampling.temperature = 0;
          request.wants_scores = rig.requests.size() % 7 == 0;
        }
        request.scores_prompt = random() % 5 == 0;
        if (random() % 5 == 0) {
          ASSERT_TRUE(request.allowed.Resize(kVocabulary).ok());
          request.awaits_mask = true;
        }
        rig.scheduler.Add(request);
      }
      for (FakeRequest& request : rig.requests) {
        if (request.awaits_mask && random() % 2 == 0) request.RenewMask();
        if (!request.end && random() % 500 == 0) request.is_cancelled = true;
      }
      if (rig.scheduler.Step(random() % 2 == 0) || rig.scheduler.Step(true)) continue;
      for (const FakeRequest& request : rig.requests)
        ASSERT_TRUE(request.end || request.awaits_mask);
    }
    for (const FakeRequest& request : rig.requests) {
      Transcript expected = request.Expected(rig.memory);
      ASSERT_EQ(request.end, request.is_cancelled ? StatusCode::kCancelled : StatusCode::kOk);
      if (request.is_cancelled) {
        expected.tokens.resize(request.reply.tokens.size());
        expected.scores.resize(request.reply.scores.size());
      }
      ASSERT_EQ(request.reply, expected);
    }
    EXPECT_EQ(rig.scheduler.pool().available(), page_count);
  }
}

TEST(SchedulerTest, ASharedPromptIsComputedOnce) {
  std::mt19937 random(0);
  Rig rig(Roomy());
  const Tokens prompt = RandomTokens(random, 41);
  for (int i = 0; i < 4; ++i) rig.Add(prompt, 1);
  rig.Finish();
  EXPECT_EQ(rig.decoder.rows, 41U + 3);
  EXPECT_EQ(rig.decoder.steps, 2U);
  const FakeRequest& later = rig.Add({prompt.begin(), prompt.begin() + 22}, 1);
  rig.Finish();
  EXPECT_EQ(later.reused, 20U);
}

TEST(SchedulerTest, ALongPromptDoesNotHoldUpAReply) {
  std::mt19937 random(0);
  Rig rig(Roomy());
  const TokenScore endless[] = {{kEnd, -100}};
  FakeRequest& chat = rig.Add({1, 2}, 50);
  chat.sampling.biases = endless;
  rig.scheduler.Step();
  const FakeRequest& essay = rig.Add(RandomTokens(random, 63 * 4), 1);
  for (int step = 0; step < 4; ++step) rig.scheduler.Step();
  EXPECT_EQ(chat.reply.tokens.size(), 5U);
  EXPECT_EQ(essay.end, StatusCode::kOk);
}

TEST(SchedulerTest, DraftsSaveStepsWhereTextRepeats) {
  Scheduler::Options options = Roomy();
  options.draft_rows = 8;
  Rig rig(options);
  const TokenScore only_three[] = {{1, 100}, {2, 100}, {3, 100}};
  FakeRequest& request = rig.Add({1, 2, 3, 3, 1, 1, 2, 3, 3, 1}, 200);
  request.sampling.biases = only_three;
  rig.Finish();
  EXPECT_EQ(request.reply, request.Expected(rig.memory));
  EXPECT_LT(rig.decoder.steps, 130U);
}

TEST(SchedulerTest, TurnsSaveStepsAndStopAtTheLimit) {
  std::mt19937 random(0);
  Rig rig(Roomy());
  rig.decoder.most_turns = 4;
  for (int i = 0; i < 20; ++i) {
    FakeRequest& request = rig.Make(RandomTokens(random, 9), 11);
    request.wants_scores = false;
    rig.scheduler.Add(request);
    rig.decoder.steps = rig.decoder.rows = 0;
    rig.Finish();
    EXPECT_EQ(request.reply, request.Expected(rig.memory));
    EXPECT_EQ(rig.decoder.steps, 1 + CeilDiv<size_t>(request.reply.tokens.size() - 1, 4));
    EXPECT_LE(rig.decoder.rows, 9U + 10);
  }
}

TEST(SchedulerTest, MaskedRequestsInAFullPoolTakeTurnsAndComputeNothingTwice) {
  std::mt19937 random(0);
  Rig rig({kVocabulary, {6, kPageSize}, 64, 8, 0});
  const TokenScore endless[] = {{kEnd, -100}};
  for (int i = 0; i < 3; ++i) {
    FakeRequest& request = rig.Make(RandomTokens(random, 14), 10);
    request.sampling.biases = endless;
    request.reader = i;
    request.blocks_reader = true;
    ASSERT_TRUE(request.allowed.Resize(kVocabulary).ok());
    rig.scheduler.Add(request);
  }
  while (!rig.scheduler.empty()) {
    for (FakeRequest& request : rig.requests) request.RenewMask();
    rig.Finish();
  }
  EXPECT_EQ(rig.decoder.rows, 3U * (14 + 9));
}

TEST(SchedulerTest, AMaskThatCannotComeOrIsOverdueGivesWay) {
  for (const bool is_overdue : {false, true}) {
    std::mt19937 random(0);
    Rig rig({kVocabulary, {6, kPageSize}, 64, 8, 0});
    const TokenScore endless[] = {{kEnd, -100}};
    FakeRequest& masked = rig.Make(RandomTokens(random, 14), 10);
    masked.sampling.biases = endless;
    ASSERT_TRUE(masked.allowed.Resize(kVocabulary).ok());
    masked.RenewMask();
    rig.scheduler.Add(masked);
    FakeRequest& other = rig.Add(RandomTokens(random, 14), 1);
    rig.Finish();
    EXPECT_FALSE(other.end.has_value());
    other.blocks_reader = !is_overdue;
    EXPECT_TRUE(rig.scheduler.Step(is_overdue));
    EXPECT_EQ(other.end, StatusCode::kOk);
  }
}

TEST(SchedulerTest, AFailureEndsOnlyItsOwnRequest) {
  Rig rig(Roomy());
  FakeRequest& impossible = rig.Make({1, 2}, 5);
  ASSERT_TRUE(impossible.allowed.Resize(kVocabulary).ok());
  rig.scheduler.Add(impossible);
  const FakeRequest& other = rig.Add({1, 2}, 5);
  rig.Finish();
  EXPECT_EQ(impossible.end, StatusCode::kInvalidArgument);
  EXPECT_EQ(other.reply, other.Expected(rig.memory));
  rig.decoder.affordable_rows = 0;
  const FakeRequest& unaffordable = rig.Add({3, 4, 5}, 5);
  rig.Finish();
  EXPECT_EQ(unaffordable.end, StatusCode::kOutOfMemory);
}

TEST(SchedulerTest, StepsGrowAgainOnceThereIsMemory) {
  std::mt19937 random(0);
  Rig rig({kVocabulary, {400, kPageSize}, 16, 8, 0});
  const TokenScore endless[] = {{kEnd, -100}};
  rig.Add(RandomTokens(random, 16), 1000).sampling.biases = endless;
  rig.decoder.affordable_rows = 1;
  for (int step = 0; step < 30; ++step) rig.scheduler.Step();
  rig.decoder.affordable_rows = SIZE_MAX;
  for (int step = 0; step < 300; ++step) rig.scheduler.Step();
  const FakeRequest& later = rig.Add(RandomTokens(random, 15), 1);
  rig.scheduler.Step();
  EXPECT_EQ(later.end, StatusCode::kOk);
}

TEST(SchedulerTest, MemoryIsFlatOverManyRequests) {
  std::mt19937 random(0);
  Rig rig({kVocabulary, {100'000, kPageSize, 16}, 64, 4, 8});
  size_t bytes = 0;
  for (int round = 0; round < 2500; ++round) {
    for (int i = 0; i < 4; ++i) rig.Add(RandomTokens(random, 1 + random() % 24), random() % 9);
    rig.scheduler.Step();
    for (FakeRequest& request : rig.requests) request.is_cancelled = random() % 3 == 0;
    rig.Finish();
    rig.requests.clear();
    if (round == 10) bytes = rig.memory.bytes_in_use();
  }
  EXPECT_EQ(rig.memory.bytes_in_use(), bytes);
  EXPECT_LE(rig.scheduler.pool().ever_used(), 4 * 32 / kPageSize + 16);
}

}  // namespace
}  // namespace tiercel::text
