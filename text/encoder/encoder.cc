#include "text/encoder/encoder.h"

#include <algorithm>

#include "lite/c_error.h"
#include "text/unicode/characters.h"

namespace tiercel::text {
namespace {

// Texts are tokenized so many batches ahead: enough to sort them by length, in bounded memory.
constexpr size_t kBatchesAhead = 16;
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
                                 TextBuffer& buffer) {
  if (given.size != 0) TIERCEL_TRY(RequireArgument(given.data, "data"));
  const std::string_view text(given.size != 0 ? given.data : "", given.size);
  if (prompt.empty() && !lowercase) return text;
  for (const std::string_view part : {prompt, text}) {
    TIERCEL_TRY(RequireUtf8(part));
    lowercase ? AppendLowercase(part, buffer) : buffer.Append(part);
  }
  TIERCEL_TRY(buffer.status());
  return buffer.view();
}

}  // namespace

Encoder::Encoder()
    : runner_(allocator_),
      fork_guard_(
          nullptr, [](void* self) { static_cast<Encoder*>(self)->RecoverFromFork(); }, this) {}

// The thread that had its turn is gone.
void Encoder::RecoverFromFork() {
  new (&runner_mutex_) Mutex();
  if (is_running_.exchange(false)) runner_.AbandonRun(allocator_);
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
  return runner_.Open(model, output, settings()->pad_id(),
                      std::min(options.batch_tokens, kMostBatchTokens));
}

Status Encoder::Tokenize(std::string_view prompt, tiercel_text text, const tiercel_text* second,
                         Vector<int32_t>& ids, Vector<int32_t>& types) {
  TextBuffer buffers[] = {TextBuffer(allocator_), TextBuffer(allocator_)};
  EncodeOptions options = {.max_tokens = max_tokens_, .truncate_left = settings()->truncate_left()};
  if (second != nullptr) {
    TIERCEL_ASSIGN(options.pair, Prepare("", *second, settings()->lowercase(), buffers[1]));
  }
  TIERCEL_ASSIGN(const std::string_view first,
                 Prepare(prompt, text, settings()->lowercase(), buffers[0]));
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

Status Encoder::Run(std::string_view prompt, std::span<const tiercel_text> texts,
                    const tiercel_text* seconds, size_t* token_counts, BatchRunner::Take take) {
  Vector<int32_t> ids(allocator_);
  Vector<int32_t> types(allocator_);
  Vector<TokenRun> runs(allocator_);
  for (size_t i = 0; i < texts.size(); ++i) {
    const size_t start = ids.size();
    TIERCEL_TRY(Tokenize(prompt, texts[i], seconds != nullptr ? seconds + i : nullptr, ids, types)
                    .In("text %zu", i));
    TIERCEL_TRY(runs.Append({i, start, ids.size() - start}));
    if (token_counts != nullptr) token_counts[i] = runs.back().length;
    if (i + 1 < texts.size() && ids.size() < kBatchesAhead * runner_.batch_tokens()) continue;
    const MutexLock lock(runner_mutex_);
    is_running_ = true;
    Status ran = runner_.Run({runs.data(), runs.size()}, ids.data(), types.data(), take);
    is_running_ = false;
    if (!ran.ok()) return ran;
    ids.clear();
    types.clear();
    runs.clear();
  }
  return {};
}

}  // namespace tiercel::text
