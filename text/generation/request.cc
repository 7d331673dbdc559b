#include "text/generation/request.h"

#include <algorithm>
#include <cmath>

#include "dnn/platform/clock.h"
#include "lite/c_error.h"
#include "text/generation/generator.h"
#include "text/unicode/characters.h"

namespace tiercel::text {
namespace {

constexpr StatusCode kInvalid = StatusCode::kInvalidArgument;
static_assert(kMaxLikeliest == TIERCEL_MAX_TOP_LOGPROBS);

template <class T>
void Override(T& value, const T* given) {
  if (given != nullptr) value = *given;
}

}  // namespace

Request::Part::Part(Allocator& memory)
    : text(memory), tokens(memory), logprobs(memory), likeliest(memory), prompt_logprobs(memory) {}

void Request::Part::Clear() {
  text.clear();
  tokens.clear();
  logprobs.clear();
  likeliest.clear();
  prompt_logprobs.clear();
}

Request::Request(Generator& generator, bool continues)
    : Sequence(generator.memory()),
      generator_(generator),
      biases_(generator.memory()),
      stops_(generator.memory()),
      detokenizer_(generator.codec().tokenizer(), false, continues),
      unsettled_(generator.memory()),
      parts_{Part(generator.memory()), Part(generator.memory())} {
  reader = platform::CurrentThread();
}

Status Request::ConfigureSampling(const tiercel_generate_options& options) {
  if (options.logit_bias_count > 0) TIERCEL_TRY(RequireArgument(options.logit_bias, "logit_bias"));
  for (const auto [token, bias] : std::span(options.logit_bias, options.logit_bias_count))
    TIERCEL_TRY(biases_.Append({token, bias}));
  const Settings& settings = generator_.codec().settings();
  sampling = {.repetition_penalty = settings->repetition_penalty(),
              .temperature = settings->temperature(),
              .top_k = settings->top_k(),
              .top_p = settings->top_p(),
              .min_p = settings->min_p()};
  sampling.biases = {biases_.data(), biases_.size()};
  sampling.presence_penalty = options.presence_penalty;
  sampling.frequency_penalty = options.frequency_penalty;
  sampling.seed = options.seed != nullptr ? *options.seed : generator_.NewSeed();
  Override(sampling.repetition_penalty, options.repetition_penalty);
  Override(sampling.temperature, options.temperature);
  Override(sampling.top_k, options.top_k);
  Override(sampling.top_p, options.top_p);
  Override(sampling.min_p, options.min_p);
  return CheckSampling(sampling, generator_.vocabulary());
}

Status Request::Configure(const tiercel_generate_options& options) {
  options_ = options;
  prompt_tokens_ = tokens.size();
  const size_t context = generator_.context_length();
  const size_t vocabulary = generator_.vocabulary();
  int32_t limit = INT32_MAX;
  Override(limit, options.max_tokens);
  if (limit < 0) return Error(kInvalid, "max_tokens: expected 0 or more, found %d", limit);
  if (tokens.empty()) return Error(kInvalid, "expected a prompt of at least one token");
  if (tokens.size() + (limit > 0 ? 1 : 0) > context) return generator_.TooLong(tokens.size());
  for (const int32_t token : tokens) {
    if (static_cast<size_t>(token) >= vocabulary)
      return Error(kInvalid, "prompt: expected tokens from 0 to %zu, found %d", vocabulary - 1,
                   token);
  }
  max_size = tokens.size() + std::min<size_t>(limit, context - tokens.size());
  // A mask reads them while the scheduler has the request, so they must never move.
  TIERCEL_TRY(tokens.Reserve(max_size));
  TIERCEL_TRY(ConfigureSampling(options));

  if (options.top_logprobs < 0 || options.top_logprobs > TIERCEL_MAX_TOP_LOGPROBS) {
    return Error(kInvalid, "logprobs: expected 0 to %d of the likeliest tokens, found %d",
                 TIERCEL_MAX_TOP_LOGPROBS, options.top_logprobs);
  }
  likeliest_count = std::min<size_t>(options.top_logprobs, vocabulary);
  wants_scores = options.logprobs != 0 || likeliest_count > 0;
  scores_prompt = options.prompt_logprobs != 0;
  if (options.stop_count > 0) TIERCEL_TRY(RequireArgument(options.stop, "stop"));
  for (const char* stop : std::span(options.stop, options.stop_count)) {
    TIERCEL_TRY(RequireArgument(stop, "stop"));
    TIERCEL_TRY(RequireUtf8(stop).In("stop"));
    TIERCEL_TRY(stops_.Add(stop));
  }
  if (options.mask != nullptr && limit > 0) {
    TIERCEL_TRY(allowed.Resize(vocabulary));
    awaits_mask = needs_mask_ = true;
  }
  return {};
}

bool Request::IsEndOfSequence(int32_t token) const {
  const auto* ends = generator_.codec().settings()->eos_ids();
  return ends != nullptr && std::find(ends->begin(), ends->end(), token) != ends->end();
}

Status Request::Hold(Result<std::string_view> text) {
  if (!text.ok()) return std::move(text).status();
  for (const char byte : *text) TIERCEL_TRY(unsettled_.Append(byte));
  return {};
}

Status Request::Settle(size_t bytes) {
  Vector<char>& text = unread_->text;
  TIERCEL_TRY(text.Resize(text.size() + bytes));
  std::copy_n(unsettled_.begin(), bytes, text.end() - bytes);
  std::shift_left(unsettled_.begin(), unsettled_.end(), static_cast<ptrdiff_t>(bytes));
  return unsettled_.Resize(unsettled_.size() - bytes);
}

bool Request::Announce() {
  if (options_.on_progress != nullptr) options_.on_progress(options_.progress_context, has_ended_);
  const bool is_awaited = awaited_ == Awaited::kToken || has_ended_ || needs_mask_;
  if (!is_awaited || std::exchange(awaited_, Awaited::kNothing) == Awaited::kNothing) return false;
  ++announcements_;
  return true;
}

Result<bool> Request::OnToken(TokenScore token, std::span<const TokenScore> likeliest) {
  const bool is_end = options_.ignore_eos == 0 && IsEndOfSequence(token.token);
  const bool is_full = tokens.size() == max_size;
  if (!is_end) TIERCEL_TRY(Hold(detokenizer_.Push(token.token)));
  if (is_end || is_full) TIERCEL_TRY(Hold(detokenizer_.Finish()));
  const StopStrings::Match match = stops_.Find({unsettled_.data(), unsettled_.size()});
  has_stopped_ = is_end || match.stops;
  const bool goes_on = !has_stopped_ && !is_full;
  bool wakes = false;
  {
    const MutexLock lock(generator_.mutex_);
    TIERCEL_TRY(Settle(goes_on || match.stops ? match.settled : unsettled_.size()));
    // The token comes last, so that a failure leaves none without its scores.
    if (wants_scores) TIERCEL_TRY(unread_->logprobs.Append(token.score));
    for (const auto [other, score] : likeliest)
      TIERCEL_TRY(unread_->likeliest.Append({other, score}));
    TIERCEL_TRY(unread_->tokens.Append(token.token));
    cached_tokens_ = reused;
    needs_mask_ = goes_on && !allowed.empty();
    wakes = goes_on && Announce();
  }
  if (wakes) platform::WakeOne(&announcements_);
  return goes_on;
}

Status Request::OnPromptScore(float log_probability) {
  const MutexLock lock(generator_.mutex_);
  return unread_->prompt_logprobs.Append(log_probability);
}

void Request::OnEnd(Status status) {
  bool wakes = false;
  {
    const MutexLock lock(generator_.mutex_);
    --generator_.unfinished_;
    has_ended_ = true;
    needs_mask_ = false;
    failure_ = std::move(status);
    wakes = Announce();
  }
  if (wakes) platform::WakeOne(&announcements_);
  lite::Shared<Request>::Drop(this);
}

void Request::Cancel() {
  is_cancelled = true;
  generator_.Wake();
}

void Request::Detach() {
  {
    const MutexLock lock(generator_.mutex_);
    options_.on_progress = nullptr;
    if (has_ended_) return;
  }
  Cancel();
}

Status Request::RenewMask() {
  std::ranges::fill(allowed, 1);
  Status status =
      FromCError(options_.mask(options_.mask_context, tokens.data() + prompt_tokens_,
                               tokens.size() - prompt_tokens_, allowed.data(), allowed.size()));
  if (status.ok()) {
    awaits_mask = false;
  } else {
    is_cancelled = true;
  }
  generator_.Wake();
  return status;
}

Result<const tiercel_reply*> Request::TakePart() {
  Part& part = *unread_;
  TIERCEL_TRY(part.text.Append('\0'));
  unread_ = unread_ == parts_ ? parts_ + 1 : parts_;
  unread_->Clear();
  reply_.text = part.text.data();
  reply_.text_size = part.text.size() - 1;
  reply_.tokens = part.tokens.data();
  reply_.token_count = part.tokens.size();
  reply_.logprobs = part.logprobs.data();
  reply_.top_logprobs = part.likeliest.data();
  reply_.prompt_logprobs = part.prompt_logprobs.data();
  reply_.prompt_logprob_count = part.prompt_logprobs.size();
  if (has_ended_ && failure_.ok())
    reply_.finish_reason = has_stopped_ ? TIERCEL_FINISH_STOP : TIERCEL_FINISH_LENGTH;
  return &reply_;
}

Result<const tiercel_reply*> Request::Await(bool until_end, double seconds) {
  constexpr double kLongestWait = 3600;
  const double deadline = seconds < 0 ? INFINITY : platform::Seconds() + seconds;
  reply_ = {};
  reply_.text = "";
  reply_.top_logprob_count = likeliest_count;
  reply_.prompt_tokens = prompt_tokens_;
  for (bool has_masked = false;;) {
    const double left = deadline - platform::Seconds();
    bool masks = false;
    uint32_t announcements = 0;
    {
      const MutexLock lock(generator_.mutex_);
      awaited_ = Awaited::kNothing;
      reply_.cached_tokens = cached_tokens_;
      if (!has_ended_ && forks_ != generator_.forks_)
        return Error(StatusCode::kCancelled, "the request began before this process was forked");
      const bool has_tokens = !until_end && !unread_->tokens.empty();
      // The mask comes first, so that the next token is computed while this one is being read.
      masks = needs_mask_ && !(has_masked && (has_tokens || !(left > 0)));
      if (!masks) {
        if (has_tokens || (has_ended_ && failure_.ok())) return TakePart();
        if (has_ended_) return Error(failure_.code(), "%s", failure_.message());
        if (!(left > 0)) return &reply_;
        awaited_ = until_end ? Awaited::kEnd : Awaited::kToken;
      }
      needs_mask_ = false;
      announcements = announcements_;
    }
    if (!masks) {
      blocks_reader = true;
      generator_.Wake();
      platform::WaitOnWord(&announcements_, announcements, std::min(left, kLongestWait));
      blocks_reader = false;
      continue;
    }
    TIERCEL_TRY(RenewMask());
    has_masked = true;
  }
}

Result<const tiercel_reply*> Request::Read(bool until_end, double seconds) {
  if (is_being_read_.exchange(true))
    return Error(kInvalid, "the Generation is being read by another call");
  reader = platform::CurrentThread();
  Result<const tiercel_reply*> reply = Await(until_end, seconds);
  is_being_read_ = false;
  return reply;
}

}  // namespace tiercel::text
