#include "text/encoder/encoder.h"

#include <algorithm>

#include "dnn/platform/threads.h"
#include "lite/c_error.h"
#include "text/unicode/characters.h"

namespace tiercel::text {
namespace {

// Texts are tokenized in slices of so many bytes for each token of a batch. A long slice has enough
// texts to sort them by length, or to fill its batches, in bounded memory.
constexpr size_t kLongSliceBytes = 64;
// A short one is at most about a batch, so that the next lane soon has work too.
constexpr size_t kShortSliceBytes = 1;
constexpr size_t kBytesAroundAText = 8;  // What its special tokens cost.
// Offsets into a batch are int32.
constexpr size_t kMostBatchTokens = 1 << 24;

const char* Describe(schema::Task task) {
  switch (task) {
    case schema::Task::kGeneration:
      return "a language model";
    case schema::Task::kEmbedding:
      return "an embedding model";
    case schema::Task::kReranking:
      return "a sequence classifier";
    default:
      return "a model for another task";
  }
}

// It borrows `buffer` if the text has to change.
Result<std::string_view> Prepare(std::string_view prompt, tiercel_text given, bool lowercase,
                                 size_t max_bytes, TextBuffer& buffer) {
  if (given.size != 0) TIERCEL_TRY(RequireArgument(given.data, "data"));
  const std::string_view text(given.size != 0 ? given.data : "", given.size);
  if (prompt.empty() && !lowercase) return text;
  for (const std::string_view part : {prompt, text}) {
    TIERCEL_TRY(RequireUtf8(part));
    // Even in lowercase, this is more than the tokenizer will read.
    const std::string_view start = StartOf(part, 4 * max_bytes);
    lowercase ? AppendLowercase(start, buffer) : buffer.Append(start);
  }
  TIERCEL_TRY(buffer.status());
  return buffer.view();
}

}  // namespace

Encoder::Encoder()
    : lanes_{Lane(allocator_), Lane(allocator_), Lane(allocator_),
             Lane(allocator_), Lane(allocator_), Lane(allocator_)},
      fork_guard_(
          nullptr, [](void* self) { static_cast<Encoder*>(self)->RecoverFromFork(); }, this) {}

// The thread that had its turn is gone.
void Encoder::RecoverFromFork() {
  for (Lane& lane : lanes_) {
    new (&lane.mutex) Mutex();
    if (lane.is_running.exchange(false)) lane.runner.AbandonRun(allocator_);
  }
}

Status Encoder::Open(const tiercel_model* model, schema::Task task,
                     const tiercel_encoder_options* given) {
  TIERCEL_TRY(RequireArgument(model, "model"));
  TIERCEL_ASSIGN(const tiercel_encoder_options options, ReadOptions(given));
  TIERCEL_ASSIGN(codec_, TextCodec::Open(model, allocator_));
  if (settings()->task() != task) {
    return Error(StatusCode::kInvalidArgument, "expected %s, found %s", Describe(task),
                 Describe(settings()->task()));
  }
  if (const flatbuffers::String* module = settings()->unsupported_module()) {
    return Error(StatusCode::kUnsupported, "sentence-transformers' module %.200s is not supported",
                 module->c_str());
  }
  const size_t context = std::max(settings()->context_length(), 0);
  if (context != 0 && options.max_tokens > context) {
    return Error(StatusCode::kInvalidArgument,
                 "max_tokens: expected at most the model's %zu, found %zu", context,
                 options.max_tokens);
  }
  max_tokens_ =
      options.max_tokens != 0 ? options.max_tokens : std::max(settings()->max_tokens(), 0);
  const auto output = task == schema::Task::kReranking ? BatchRunner::Output::kLogits
                                                       : BatchRunner::Output::kTokenVectors;
  if (std::string_view(tiercel_model_device(model)).starts_with("cuda")) lane_count_ = kGpuLanes;
  for (Lane& lane : std::span(lanes_, lane_count_)) {
    TIERCEL_TRY(lane.runner.Open(model, output, settings()->pad_id(),
                                 std::min(options.batch_tokens, kMostBatchTokens)));
  }
  return {};
}

Status Encoder::Tokenize(std::string_view prompt, tiercel_text text, const tiercel_text* second,
                         Vector<int32_t>& ids, Vector<int32_t>& types) {
  TextBuffer buffers[] = {TextBuffer(allocator_), TextBuffer(allocator_)};
  EncodeOptions options = {.max_tokens = max_tokens_, .truncate_left = settings()->truncate_left()};
  options.max_bytes = MaxBytesFor(max_tokens_);
  if (second != nullptr) {
    TIERCEL_ASSIGN(options.pair,
                   Prepare("", *second, settings()->lowercase(), options.max_bytes, buffers[1]));
  }
  TIERCEL_ASSIGN(const std::string_view first,
                 Prepare(prompt, text, settings()->lowercase(), options.max_bytes, buffers[0]));
  const size_t before = ids.size();
  TIERCEL_TRY(codec_->tokenizer().Encode(first, options, ids, &types));
  if (ids.size() != before) return {};
  return Error(StatusCode::kInvalidArgument, "expected at least one token, found none");
}

Result<size_t> Encoder::CountPromptTokens(std::string_view prompt) {
  Vector<int32_t> ids(allocator_);
  Vector<int32_t> types(allocator_);
  TIERCEL_TRY(Tokenize(prompt, {}, nullptr, ids, types).In("the prompt"));
  const Vocabulary& vocabulary = codec_->tokenizer().vocabulary();
  return ids.size() - (vocabulary.has(ids.back()) && vocabulary.is_special(ids.back()) ? 1 : 0);
}

Status Encoder::RunOnALane(std::span<TokenRun> texts, const int32_t* ids, const int32_t* types,
                           BatchRunner::Take take) {
  Lane& lane = *std::ranges::min_element(lanes_, lanes_ + lane_count_, {},
                                         [](const Lane& each) { return each.users.load(); });
  ++lane.users;
  const MutexLock lock(lane.mutex);
  lane.is_running = true;
  Status status = lane.runner.Run(texts, ids, types, take);
  lane.is_running = false;
  --lane.users;
  return status;
}

// One call of Run. Its threads take the slices in order. Those depend only on the texts, so the
// batches, the results and the failure that is reported are the same every time.
class Encoder::Call {
 public:
  Call(Encoder& encoder, std::string_view prompt, std::span<const tiercel_text> texts,
       const tiercel_text* seconds, size_t* token_counts, BatchRunner::Take take)
      : encoder_(encoder),
        prompt_(prompt),
        texts_(texts),
        seconds_(seconds),
        token_counts_(token_counts),
        take_(take) {}

  Status Run() {
    const auto work = [](void* self) -> void* {
      static_cast<Call*>(self)->Work();
      return nullptr;
    };
    platform::ThreadId helpers[kGpuLanes];
    size_t count = 0;
    for (size_t end = SliceEnd(0); end < texts_.size() && count + 1 < encoder_.lane_count_;
         end = SliceEnd(end)) {
      if (platform::StartWorker(work, this, helpers[count]) == 0) ++count;
    }
    Work();
    for (const platform::ThreadId helper : std::span(helpers, count)) platform::JoinWorker(helper);
    return std::move(failure_);
  }

 private:
  size_t SliceEnd(size_t first) const {
    const BatchRunner& runner = encoder_.lanes_[0].runner;
    const bool is_short = encoder_.lane_count_ > 1 && runner.is_packed();
    const size_t limit = runner.batch_tokens() * (is_short ? kShortSliceBytes : kLongSliceBytes);
    for (size_t bytes = 0; first < texts_.size() && bytes < limit; ++first) {
      bytes += prompt_.size() + texts_[first].size + kBytesAroundAText;
      if (seconds_ != nullptr) bytes += seconds_[first].size;
    }
    return first;
  }

  void Work() {
    for (size_t first = next_; first < texts_.size();) {
      const size_t end = SliceEnd(first);
      if (!next_.compare_exchange_strong(first, end)) continue;
      if (Status status = RunSlice(first, end); !status.ok()) {
        next_ = texts_.size();
        const MutexLock lock(mutex_);
        if (first < failed_) failure_ = std::move(status);
        failed_ = std::min(failed_, first);
      }
      first = next_;
    }
  }

  Status RunSlice(size_t first, size_t end) {
    Vector<int32_t> ids(encoder_.allocator_);
    Vector<int32_t> types(encoder_.allocator_);
    Vector<TokenRun> runs(encoder_.allocator_);
    for (size_t i = first; i < end; ++i) {
      const size_t start = ids.size();
      const tiercel_text* second = seconds_ != nullptr ? seconds_ + i : nullptr;
      TIERCEL_TRY(encoder_.Tokenize(prompt_, texts_[i], second, ids, types).In("text %zu", i));
      TIERCEL_TRY(runs.Append({i, start, ids.size() - start}));
      if (token_counts_ != nullptr) token_counts_[i] = runs.back().length;
    }
    return encoder_.RunOnALane({runs.data(), runs.size()}, ids.data(), types.data(), take_);
  }

  Encoder& encoder_;
  std::string_view prompt_;
  std::span<const tiercel_text> texts_;
  const tiercel_text* seconds_;
  size_t* token_counts_;
  BatchRunner::Take take_;
  std::atomic<size_t> next_ = 0;  // The first text of the next slice.
  Mutex mutex_;
  size_t failed_ = SIZE_MAX;  // Likewise of the first that failed.
  Status failure_;
};

Status Encoder::Run(std::string_view prompt, std::span<const tiercel_text> texts,
                    const tiercel_text* seconds, size_t* token_counts, BatchRunner::Take take) {
  return Call(*this, prompt, texts, seconds, token_counts, take).Run();
}

}  // namespace tiercel::text
