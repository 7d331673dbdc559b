#include "text/generation/generator.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "dnn/platform/clock.h"
#include "dnn/platform/memory.h"
#include "text/generation/request.h"

namespace tiercel::text {
namespace {

constexpr StatusCode kInvalid = StatusCode::kInvalidArgument;

struct Defaults {
  uint64_t cache_bytes;
  size_t idle_tokens;
  size_t step_tokens;
  size_t max_running;
  size_t draft_rows;
};

// A step should be long enough that reading the weights is a small part of it, and no longer, since
// every reply waits for it. While that reading dominates, drafts are nearly free. A GPU's cache is
// resident whether it is used or not, so it may as well remember all that it can.
constexpr Defaults kOnHost = {uint64_t{4} << 30, 4096, 256, 32, 8};
constexpr Defaults kOnGpu = {uint64_t{8} << 30, SIZE_MAX, 2048, 256, 32};

constexpr size_t kLargestCache = size_t{1} << 28;  // In tokens.
// A tiny model's would be all bookkeeping.
constexpr size_t kLargestDefaultCache = size_t{1} << 20;
constexpr int32_t kLargestStep = 1 << 20;
// In seconds. Requests that await their masks keep others from starting for about this long.
constexpr double kMaskPatience = 1;

Result<size_t> CountOr(const char* name, int32_t given, size_t absent) {
  if (given >= 0 && given <= kLargestStep) return given == 0 ? absent : given;
  return Error(kInvalid, "%s: expected at most %d, found %d", name, kLargestStep, given);
}

// Linux grants more than it has, so an allocation that succeeds proves nothing.
uint64_t SpareMemory(const tiercel_model* model) {
  const uint64_t usable = platform::UsableMemory();
  return usable - std::min<uint64_t>(usable, tiercel_model_host_bytes(model));
}

}  // namespace

Generator::Generator()
    : decoder_(memory_),
      fork_guard_(
          &mutex_, [](void* self) { static_cast<Generator*>(self)->RecoverFromFork(); }, this) {}

Generator::~Generator() {
  if (worker_ != 0) platform::JoinWorker(worker_);
}

Status Generator::Open(const tiercel_model* model, const tiercel_generator_options& options) {
  if (options.cache_tokens > kLargestCache) {
    return Error(kInvalid, "cache_tokens: expected at most %zu, found %zu", kLargestCache,
                 options.cache_tokens);
  }
  TIERCEL_TRY(decoder_.Open(model));
  TIERCEL_ASSIGN(codec_, TextCodec::Open(model, memory_));
  model_context_ = std::min(decoder_.context_length(), kLargestCache);
  if (const int32_t stated = codec_->settings()->context_length(); stated > 0)
    model_context_ = std::min<size_t>(model_context_, stated);
  const Defaults& defaults = decoder_.is_on_host() ? kOnHost : kOnGpu;
  TIERCEL_ASSIGN(scheduling_.step_tokens,
                 CountOr("step_tokens", options.step_tokens, defaults.step_tokens));
  TIERCEL_ASSIGN(scheduling_.max_running,
                 CountOr("max_running", options.max_running, defaults.max_running));
  scheduling_.draft_rows = options.no_drafts != 0 ? 0 : defaults.draft_rows;
  scheduling_.vocabulary = decoder_.vocabulary();

  const size_t page_size = decoder_.page_size();
  uint64_t pages = CeilDiv(options.cache_tokens, page_size);
  if (pages == 0) {
    uint64_t bytes = std::min<uint64_t>(defaults.cache_bytes, SIZE_MAX / 8);
    if (decoder_.is_on_host()) bytes = std::min(bytes, SpareMemory(model) / 2);
    pages = std::min<uint64_t>(
        {bytes / decoder_.page_bytes(),
         uint64_t{scheduling_.max_running} * (CeilDiv(model_context_, page_size) + 1),
         kLargestDefaultCache / page_size});
  }
  TIERCEL_TRY(decoder_.AllocatePages(model, std::max<size_t>(pages, 1), options.cache_tokens == 0));
  scheduling_.pool = {decoder_.page_count(), page_size, defaults.idle_tokens / page_size};
  return MakeScheduler();
}

Status Generator::MakeScheduler() {
  TIERCEL_ASSIGN(Owned<Scheduler> made,
                 MakeOwned<Scheduler>(memory_, memory_, decoder_, scheduling_));
  TIERCEL_TRY(made->Initialize());
  scheduler_ = std::move(made);
  return {};
}

size_t Generator::context_length() const {
  return std::min(model_context_, decoder_.page_count() * decoder_.page_size());
}

Status Generator::TooLong(size_t count, const char* unit) const {
  return Error(
      kInvalid, "the prompt is too long: it has %zu %s, and %s holds %zu tokens with the reply",
      count, unit, context_length() < model_context_ ? "the KV cache" : "the model's context",
      context_length());
}

tiercel_generator_counts Generator::counts() const {
  const PackedDecoder::Counts& counts = decoder_.counts();
  return {counts.steps, counts.chunks, counts.rows, unfinished_};
}

uint64_t Generator::NewSeed() {
  return static_cast<uint64_t>(platform::WallNanoseconds()) * 0x9e3779b97f4a7c15 + seeds_++;
}

Status Generator::Submit(const lite::Shared<Request>& request) {
  {
    const MutexLock lock(mutex_);
    if (!is_working_) {
      if (worker_ != 0) platform::JoinWorker(std::exchange(worker_, 0));
      if (!scheduler_) TIERCEL_TRY(MakeScheduler());
      const auto main = [](void* self) -> void* {
        static_cast<Generator*>(self)->Work();
        return nullptr;
      };
      if (const int failure = platform::StartWorker(main, this, worker_))
        return Error(StatusCode::kOutOfMemory, "cannot start a thread: %s", std::strerror(failure));
      is_working_ = true;
    }
    ++unfinished_;
    request->forks_ = forks_;
    (first_arrived_ != nullptr ? last_arrived_->next_ : first_arrived_) = request.get();
    last_arrived_ = lite::Shared(request).Release();
  }
  Wake();
  return {};
}

void Generator::Wake() {
  ++wakes_;
  platform::WakeOne(&wakes_);
}

// It ends when there is nothing to do, so that an idle Generator has no thread to go stale in a
// fork, or to outlive the program's main one.
void Generator::Work() {
  double stalled_at = INFINITY;
  while (true) {
    const uint32_t wakes = wakes_;
    Request* arrived = nullptr;
    {
      const MutexLock lock(mutex_);
      arrived = std::exchange(first_arrived_, nullptr);
      is_working_ = arrived != nullptr || !scheduler_->empty();
      if (!is_working_) return;
    }
    while (arrived != nullptr) scheduler_->Add(*std::exchange(arrived, arrived->next_));
    const bool is_overdue = platform::Seconds() - stalled_at >= kMaskPatience;
    if (scheduler_->Step(is_overdue) || scheduler_->empty()) {
      stalled_at = INFINITY;
      continue;
    }
    stalled_at = std::min(stalled_at, platform::Seconds());
    platform::WaitOnWord(&wakes_, wakes, is_overdue ? 0 : kMaskPatience / 4);
  }
}

// What the worker may have left half changed is leaked.
void Generator::RecoverFromFork() {
  worker_ = 0;
  if (!std::exchange(is_working_, false)) return;
  new (&scheduler_) Owned<Scheduler>();
  decoder_.AbandonStep();
  first_arrived_ = nullptr;
  unfinished_ = 0;
  ++forks_;
}

}  // namespace tiercel::text
