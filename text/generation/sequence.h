// A request, as the scheduler sees it.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

#include "dnn/core/vector.h"
#include "text/generation/page_pool.h"
#include "text/sampling/sampler.h"

namespace tiercel::text {

inline constexpr size_t kMaxLikeliest = 20;

// The owner fills in the public members, and then leaves all but the atomic ones to the scheduler's
// thread, on which the virtual functions are called.
class Sequence {
 public:
  explicit Sequence(Allocator& memory) : tokens(memory), allowed(memory), pages_(memory) {}

  // For each token of the reply. False ends it. The scores are there if `wants_scores`.
  virtual Result<bool> OnToken(TokenScore token, std::span<const TokenScore> likeliest) = 0;
  // For each token of the prompt but the first, if `scores_prompt`.
  virtual Status OnPromptScore(float log_probability) = 0;
  // The last call. Without a failure, either OnToken has ended it or it has reached `max_size`.
  virtual void OnEnd(Status status) = 0;

  // The prompt, which is not empty. The reply is appended to it.
  Vector<int32_t> tokens;
  // Of both together. It is at least the prompt's size, and fits the pool.
  size_t max_size = 0;
  Sampling sampling;
  bool wants_scores = false;
  size_t likeliest_count = 0;
  bool scores_prompt = false;
  // Of the prompt, the tokens that were found in the cache.
  size_t reused = 0;

  // Empty, or a mask for the next token. The scheduler then sets `awaits_mask` before each OnToken,
  // and passes the sequence over until the owner has renewed the mask and cleared that.
  Vector<uint8_t> allowed;
  std::atomic<bool> awaits_mask = false;
  std::atomic<bool> is_cancelled = false;
  // The thread that last read it, or else made it, and whether that is now waiting for it.
  std::atomic<uintptr_t> reader = 0;
  std::atomic<bool> blocks_reader = false;

 protected:
  ~Sequence() = default;

 private:
  friend class Scheduler;

  size_t prompt_size_ = 0;
  size_t scored_ = 0;    // Rows of the prompt whose next token has been scored.
  size_t computed_ = 0;  // Tokens whose keys and values are in `pages_`.
  Vector<int32_t> pages_;
  size_t published_ = 0;  // The pages that `prefix_` covers.
  PrefixId prefix_ = kEmptyPrefix;
  bool has_run_ = false;
};

}  // namespace tiercel::text
