#pragma once

#include <atomic>
#include <span>
#include <string_view>

#include "dnn/platform/fork_guard.h"
#include "dnn/platform/mutex.h"
#include "text/encoder/batch_runner.h"
#include "text/text_codec.h"

namespace tiercel::text {

// What an embedder and a reranker share: the way from texts to a model's rows. Thread-safe.
class Encoder {
 public:
  Encoder();

  // `task` is kEmbedding or kReranking, and must be the model's.
  Status Open(const tiercel_model* model, schema::Task task,
              const tiercel_encoder_options* options);

  const Settings& settings() const { return codec_->settings(); }
  size_t width() const { return runner_.width(); }

  // The tokens that `prompt` puts before a text, with those that open any text.
  Result<size_t> CountPromptTokens(std::string_view prompt);

  // Gives `take` the rows of each text, after `prompt` and paired with its entry of `seconds`
  // unless that is null. `token_counts` may be null too.
  Status Run(std::string_view prompt, std::span<const tiercel_text> texts,
             const tiercel_text* seconds, size_t* token_counts, BatchRunner::Take take);

 private:
  Status Tokenize(std::string_view prompt, tiercel_text text, const tiercel_text* second,
                  Vector<int32_t>& ids, Vector<int32_t>& types);
  void RecoverFromFork();

  Allocator allocator_;
  Owned<TextCodec> codec_;
  size_t max_tokens_ = 0;
  Mutex runner_mutex_;
  std::atomic<bool> is_running_ = false;
  BatchRunner runner_;
  ForkGuard fork_guard_;
};

}  // namespace tiercel::text
