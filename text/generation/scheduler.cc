#include "text/generation/scheduler.h"

#include <algorithm>
#include <cmath>

#include "text/generation/drafts.h"

namespace tiercel::text {
namespace {

// Scoring a prompt needs logits for every row, which take up to a megabyte each.
constexpr size_t kMaxScoredRows = 64;
// A step that finds no memory is wasted, so a budget that has shrunk is doubled only this seldom.
constexpr size_t kStepsBeforeGrowing = 64;
// More rows make a step so long that the wait after it hardly counts.
constexpr size_t kMaxRowsWithTurns = 16;

// Where room was reserved beforehand.
template <class T>
void Push(Vector<T>& list, std::type_identity_t<T> item) {
  (void)list.Append(item);
}

void Remove(Vector<Sequence*>& list, Sequence* sequence) {
  if (std::remove(list.begin(), list.end(), sequence) != list.end()) list.pop_back();
}

}  // namespace

Scheduler::Scheduler(Allocator& memory, Decoder& decoder, const Options& options)
    : decoder_(decoder),
      options_(options),
      pool_(memory, options.pool),
      sampler_(memory),
      running_(memory),
      waiting_(memory),
      step_tokens_(options.step_tokens),
      chunks_(memory),
      members_(memory) {}

Status Scheduler::Initialize() {
  TIERCEL_TRY(pool_.Initialize());
  TIERCEL_TRY(running_.Reserve(options_.max_running));
  TIERCEL_TRY(chunks_.Reserve(options_.max_running));
  TIERCEL_TRY(members_.Reserve(options_.max_running));
  return sampler_.Initialize(options_.vocabulary);
}

void Scheduler::Add(Sequence& sequence) {
  if (empty()) step_tokens_ = options_.step_tokens;
  sequence.prompt_size_ = sequence.tokens.size();
  sequence.scored_ = sequence.scores_prompt ? 0 : SIZE_MAX;
  if (sequence.max_size == sequence.prompt_size_ &&
      (!sequence.scores_prompt || sequence.prompt_size_ == 1))
    return sequence.OnEnd({});
  Status status = waiting_.Reserve(waiting_.size() + running_.size() + 1);
  if (status.ok()) status = sequence.pages_.Reserve(PagesFor(sequence.max_size));
  if (status.ok()) status = sequence.tokens.Reserve(sequence.max_size);
  if (!status.ok()) return sequence.OnEnd(std::move(status));
  Push(waiting_, &sequence);
}

std::span<const int32_t> Scheduler::PageOfTokens(const Sequence& sequence, size_t index) const {
  return {sequence.tokens.data() + index * options_.pool.page_size, options_.pool.page_size};
}

size_t Scheduler::Target(const Sequence& sequence) {
  return std::min(sequence.tokens.size(), sequence.max_size - 1);
}

void Scheduler::TakePages(Sequence& sequence, size_t tokens) {
  while (sequence.pages_.size() < PagesFor(tokens)) Push(sequence.pages_, pool_.Take());
}

void Scheduler::ReleasePages(Sequence& sequence) {
  for (; !sequence.pages_.empty(); sequence.pages_.pop_back())
    pool_.Release(sequence.pages_.back());
  Remove(running_, &sequence);
}

void Scheduler::Suspend(Sequence& sequence) {
  ReleasePages(sequence);
  Push(waiting_, &sequence);
  std::rotate(waiting_.begin(), waiting_.end() - 1, waiting_.end());
}

void Scheduler::End(Sequence& sequence, Status status) {
  ReleasePages(sequence);
  sequence.OnEnd(std::move(status));
}

void Scheduler::DropCancelled() {
  const auto cancelled = [] { return Error(StatusCode::kCancelled, "the request was cancelled"); };
  for (size_t i = running_.size(); i-- > 0;) {
    if (running_[i]->is_cancelled) End(*running_[i], cancelled());
  }
  size_t kept = 0;
  for (Sequence* sequence : waiting_) {
    if (sequence->is_cancelled) {
      sequence->OnEnd(cancelled());
    } else {
      waiting_[kept++] = sequence;
    }
  }
  while (waiting_.size() > kept) waiting_.pop_back();
}

void Scheduler::GrowRunning() {
  for (size_t i = 0; i < running_.size(); ++i) {
    Sequence& sequence = *running_[i];
    if (sequence.pages_.size() >= PagesFor(Target(sequence))) continue;
    while (pool_.available() == 0 && i < running_.size()) Suspend(*running_.back());
    if (i < running_.size()) TakePages(sequence, Target(sequence));
  }
}

// Whether a chunk of this step fills a page with the same text. Then it can be shared after it.
bool Scheduler::IsBeingComputed(const Sequence& sequence, size_t page) const {
  const size_t end = (page + 1) * options_.pool.page_size;
  for (size_t i = 0; i < chunks_.size(); ++i) {
    const Chunk& chunk = chunks_[i];
    if (chunk.position < end && end <= chunk.position + chunk.tokens.size() &&
        std::equal(sequence.tokens.begin(), sequence.tokens.begin() + end,
                   members_[i]->tokens.begin()))
      return true;
  }
  return false;
}

bool Scheduler::Start(Sequence& sequence) {
  // A row that must give logits cannot come from the cache.
  const size_t reusable =
      std::min(Target(sequence) - 1, sequence.scored_) / options_.pool.page_size;
  Vector<int32_t>& pages = sequence.pages_;
  PrefixId prefix = kEmptyPrefix;
  size_t needed = PagesFor(Target(sequence));
  while (pages.size() < reusable) {
    const int32_t page = pool_.Find(prefix, PageOfTokens(sequence, pages.size()));
    if (page == kNoPage) break;
    Push(pages, page);
    if (pool_.IsHeld(page)) --needed;
  }
  // A page is left for each running sequence, or this one would soon be suspended again.
  if (needed + running_.size() > pool_.available() ||
      (pages.size() < reusable && IsBeingComputed(sequence, pages.size()))) {
    pages.clear();
    return false;
  }
  for (const int32_t page : pages) pool_.Share(page);
  sequence.prefix_ = prefix;
  sequence.published_ = pages.size();
  sequence.computed_ = pages.size() * options_.pool.page_size;
  if (!std::exchange(sequence.has_run_, true)) sequence.reused = sequence.computed_;
  TakePages(sequence, Target(sequence));
  Push(running_, &sequence);
  return true;
}

void Scheduler::AddChunk(Sequence& sequence) {
  const size_t start = sequence.computed_;
  const bool is_scoring = sequence.scored_ < sequence.prompt_size_ - 1;
  size_t end = std::min(Target(sequence), start + (step_tokens_ - rows_));
  size_t first_logit = sequence.tokens.size() - 1;
  if (is_scoring) {
    first_logit = sequence.scored_;
    end = std::min(end, first_logit + (kMaxScoredRows - scored_rows_));
  }
  if (end == start) return;
  const size_t logit_rows = end - std::min(end, first_logit);
  const bool only_chooses = !is_scoring && !sequence.wants_scores && sequence.allowed.empty();
  Push(chunks_, {.tokens = {sequence.tokens.data() + start, end - start},
                 .draft = {},
                 .position = start,
                 .pages = {sequence.pages_.data(), sequence.pages_.size()},
                 .logit_rows = logit_rows,
                 .sampling = only_chooses ? &sequence.sampling : nullptr,
                 .reply_size = sequence.tokens.size() - sequence.prompt_size_});
  Push(members_, &sequence);
  rows_ += end - start;
  if (is_scoring) scored_rows_ += logit_rows;
}

void Scheduler::AddDrafts() {
  const size_t limit = std::min(options_.draft_rows, step_tokens_);
  for (size_t i = 0; i < chunks_.size() && rows_ < limit; ++i) {
    Sequence& sequence = *members_[i];
    Chunk& chunk = chunks_[i];
    const size_t size = sequence.tokens.size();
    if (chunk.position + chunk.tokens.size() < size || !sequence.allowed.empty()) continue;
    const std::span<const int32_t> draft = DraftFromContext({sequence.tokens.data(), size});
    const size_t room = (sequence.pages_.size() + pool_.available()) * options_.pool.page_size;
    chunk.draft = draft.first(
        std::min({draft.size(), limit - rows_, sequence.max_size - 1 - size, room - size}));
    TakePages(sequence, size + chunk.draft.size());
    chunk.pages = {sequence.pages_.data(), sequence.pages_.size()};
    chunk.logit_rows += chunk.draft.size();
    rows_ += chunk.draft.size();
  }
}

// Between two steps a GPU waits for the host. A few replies that it can continue by itself
// therefore get several turns in one step. One that ends early wastes the rest.
void Scheduler::AddTurns() {
  turns_ = 1;
  if (chunks_.empty() || rows_ > kMaxRowsWithTurns || rows_ > pool_.available()) return;
  size_t turns = std::min(decoder_.MostTurns(), options_.pool.page_size);
  const auto kind = [&](const Chunk& chunk) {
    return SummaryKind::For(*chunk.sampling, options_.vocabulary);
  };
  for (size_t i = 0; i < chunks_.size() && turns > 1; ++i) {
    const Chunk& chunk = chunks_[i];
    if (chunk.rows() != 1 || chunk.logit_rows != 1 || chunk.sampling == nullptr ||
        !kind(chunk).IsFinal() || kind(chunk) != kind(chunks_[0]))
      return;
    turns = std::min(turns, members_[i]->max_size - members_[i]->tokens.size());
  }
  turns_ = turns;
  for (size_t i = 0; i < chunks_.size(); ++i) {
    Sequence& sequence = *members_[i];
    TakePages(sequence, chunks_[i].position + turns);
    chunks_[i].pages = {sequence.pages_.data(), sequence.pages_.size()};
  }
}

// For when all that run await their masks. It goes to the back of the queue.
bool Scheduler::SuspendStalled(bool are_masks_overdue) {
  for (size_t i = running_.size(); i-- > 0;) {
    Sequence* stalled = running_[i];
    const auto holds_up_mask = [&](const Sequence* other) {
      return other->blocks_reader && other->reader == stalled->reader;
    };
    if (!are_masks_overdue && std::ranges::none_of(waiting_, holds_up_mask)) continue;
    ReleasePages(*stalled);
    Push(waiting_, stalled);
    return true;
  }
  return false;
}

void Scheduler::Plan(bool are_masks_overdue) {
  chunks_.clear();
  members_.clear();
  rows_ = scored_rows_ = 0;
  GrowRunning();
  for (Sequence* sequence : running_) {
    if (Target(*sequence) - sequence->computed_ == 1 && !sequence->awaits_mask) AddChunk(*sequence);
  }
  for (Sequence* sequence : running_) {
    if (Target(*sequence) - sequence->computed_ > 1 && !sequence->awaits_mask) AddChunk(*sequence);
  }
  for (size_t i = 0; i < waiting_.size() && rows_ < step_tokens_;) {
    Sequence& sequence = *waiting_[i];
    if (sequence.awaits_mask) {
      ++i;
    } else if (running_.size() < options_.max_running && Start(sequence)) {
      Remove(waiting_, &sequence);
      AddChunk(sequence);
    } else if (!chunks_.empty() || !SuspendStalled(are_masks_overdue)) {
      break;
    }
  }
  AddDrafts();
  AddTurns();
}

Result<bool> Scheduler::Emit(Sequence& sequence, size_t logit_row, size_t turn) {
  const SamplingContext context = {{sequence.tokens.data(), sequence.tokens.size()},
                                   sequence.prompt_size_,
                                   {sequence.allowed.data(), sequence.allowed.size()}};
  TIERCEL_ASSIGN(
      const std::optional<int32_t> summarized,
      sampler_.ChooseFrom(decoder_.SummaryOf(logit_row, turn), sequence.sampling, context));
  TokenScore choice = {summarized.value_or(0), NAN};
  TokenScore storage[kMaxLikeliest];
  const std::span<TokenScore> likeliest(storage, sequence.likeliest_count);
  if (!summarized) {
    TIERCEL_ASSIGN(const std::span<const float> logits, decoder_.LogitsOf(logit_row));
    TIERCEL_ASSIGN(choice.token, sampler_.Choose(logits, sequence.sampling, context));
    if (sequence.wants_scores) {
      TIERCEL_ASSIGN(choice.score, sampler_.Score(logits, choice.token, likeliest));
    }
  }
  Push(sequence.tokens, choice.token);
  if (!sequence.allowed.empty()) sequence.awaits_mask = true;
  TIERCEL_ASSIGN(const bool goes_on, sequence.OnToken(choice, likeliest));
  return goes_on && sequence.tokens.size() < sequence.max_size;
}

// Every token is chosen from the model's own logits. A draft that it agrees with only means that
// the next row's are valid too.
Result<bool> Scheduler::Advance(Sequence& sequence, const Chunk& chunk, size_t logit_row) {
  const size_t draft_start = chunk.position + chunk.tokens.size();
  const size_t end = chunk.position + chunk.rows();
  sequence.computed_ = draft_start;
  bool goes_on = true;
  for (size_t row = end - chunk.logit_rows; row < end && goes_on; ++row, ++logit_row) {
    if (row >= draft_start) {
      if (sequence.tokens[row] != chunk.draft[row - draft_start]) break;
      sequence.computed_ = row + 1;
    }
    if (row + 1 < sequence.prompt_size_) {
      TIERCEL_ASSIGN(const std::span<const float> logits, decoder_.LogitsOf(logit_row));
      TIERCEL_ASSIGN(const float score, sampler_.Score(logits, sequence.tokens[row + 1], {}));
      TIERCEL_TRY(sequence.OnPromptScore(score));
      sequence.scored_ = row + 2 < sequence.prompt_size_ ? row + 1 : SIZE_MAX;
      goes_on = row + 2 < sequence.max_size;
    } else {
      TIERCEL_ASSIGN(goes_on, Emit(sequence, logit_row, 0));
    }
  }
  for (size_t turn = 1; turn < turns_ && goes_on; ++turn) {
    ++sequence.computed_;
    TIERCEL_ASSIGN(goes_on, Emit(sequence, logit_row - 1, turn));
  }
  for (size_t& i = sequence.published_; i < sequence.computed_ / options_.pool.page_size; ++i)
    pool_.Publish(sequence.pages_[i], sequence.prefix_, PageOfTokens(sequence, i));
  return goes_on;
}

bool Scheduler::Step(bool are_masks_overdue) {
  DropCancelled();
  Plan(are_masks_overdue);
  if (chunks_.empty()) return false;
  const auto is_abandoned = [&] {
    return std::ranges::all_of(members_, [](Sequence* s) { return s->is_cancelled.load(); });
  };
  if (const Status failure = decoder_.Run({chunks_.data(), chunks_.size()}, turns_, is_abandoned);
      !failure.ok()) {
    if (failure.code() == StatusCode::kOutOfMemory && rows_ > 1) {
      step_tokens_ = rows_ / 2;
      good_steps_ = 0;
    } else if (!is_abandoned()) {
      for (Sequence* sequence : members_)
        End(*sequence, Error(failure.code(), "%s", failure.message()));
    }
    return true;
  }
  if (++good_steps_ % kStepsBeforeGrowing == 0)
    step_tokens_ = std::min(2 * step_tokens_, options_.step_tokens);
  size_t logit_row = 0;
  for (size_t i = 0; i < chunks_.size(); ++i) {
    Result<bool> goes_on = Advance(*members_[i], chunks_[i], logit_row);
    logit_row += chunks_[i].logit_rows;
    if (!goes_on.ok() || !*goes_on) End(*members_[i], std::move(goes_on).status());
  }
  return true;
}

}  // namespace tiercel::text
