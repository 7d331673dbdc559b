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
  size_t width() const { return lanes_[0].runner.width(); }

  // The tokens that `prompt` puts before a text, with those that open any text.
  Result<size_t> CountPromptTokens(std::string_view prompt);

  // Gives `take` the rows of each text, after `prompt` and paired with its entry of `seconds`
  // unless that is null. `token_counts` may be null too. On a GPU, several threads may call `take`.
  Status Run(std::string_view prompt, std::span<const tiercel_text> texts,
             const tiercel_text* seconds, size_t* token_counts, BatchRunner::Take take);

 private:
  // A GPU needs several batches on their way at once: it computes one while others are tokenized,
  // copied and pooled. The CPU has one lane.
  static constexpr size_t kGpuLanes = 6;

  struct Lane {
    explicit Lane(Allocator& allocator) : runner(allocator) {}

    std::atomic<int> users = 0;  // With those that wait for it.
    Mutex mutex;
    std::atomic<bool> is_running = false;
    BatchRunner runner;
  };
  class Call;

  Status RunOnALane(std::span<TokenRun> texts, const int32_t* ids, const int32_t* types,
                    BatchRunner::Take take);
  Status Tokenize(std::string_view prompt, tiercel_text text, const tiercel_text* second,
                  Vector<int32_t>& ids, Vector<int32_t>& types);
  void RecoverFromFork();

  Allocator allocator_;
  Owned<TextCodec> codec_;
  size_t max_tokens_ = 0;
  Lane lanes_[kGpuLanes];
  size_t lane_count_ = 1;
  ForkGuard fork_guard_;
};

}  // namespace tiercel::text
