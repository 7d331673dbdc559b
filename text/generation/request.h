// One reply: written by the Generator's worker, and read by one other thread at a time.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "lite/model/shared.h"
#include "text/generation/sequence.h"
#include "text/sampling/stop_strings.h"
#include "text/tokenizer/decode_stream.h"
#include "tiercel/tiercel_generator.h"

namespace tiercel::text {

class Generator;

class Request final : public lite::Counted, public Sequence {
 public:
  // If the reply `continues` a text, it keeps the space that a tokenizer strips from a first token.
  Request(Generator& generator, bool continues);

  // Checks the options, and the prompt that has been put in `tokens`.
  Status Configure(const tiercel_generate_options& options);

  // See tiercel_generation_next and tiercel_generation_finish.
  Result<const tiercel_reply*> Read(bool until_end, double seconds);
  void Cancel();
  // Cancels it, and calls none of the caller's functions from now on.
  void Detach();

  Result<bool> OnToken(TokenScore token, std::span<const TokenScore> likeliest) override;
  Status OnPromptScore(float log_probability) override;
  void OnEnd(Status status) override;

 private:
  friend class Generator;

  struct Part {
    explicit Part(Allocator& memory);
    void Clear();

    Vector<char> text;
    Vector<int32_t> tokens;
    Vector<float> logprobs;
    Vector<tiercel_token_score> likeliest;
    Vector<float> prompt_logprobs;
  };
  enum class Awaited : uint8_t { kNothing, kToken, kEnd };

  Status ConfigureSampling(const tiercel_generate_options& options);
  bool IsEndOfSequence(int32_t token) const;
  Status Hold(Result<std::string_view> text);
  Result<const tiercel_reply*> Await(bool until_end, double seconds);
  Status RenewMask();
  // These three need the Generator's mutex.
  Result<const tiercel_reply*> TakePart();
  Status Settle(size_t bytes);
  bool Announce();  // Whether the reader must be woken.

  Generator& generator_;
  tiercel_generate_options options_ = {};  // Of its pointers, only the functions' are still valid.
  size_t prompt_tokens_ = 0;
  Vector<TokenScore> biases_;
  StopStrings stops_;

  // The worker's.
  DecodeStream detokenizer_;
  Vector<char> unsettled_;  // Text that may be the start of a stop string.
  bool has_stopped_ = false;

  // Under the Generator's mutex. The two parts take turns, so that reading copies nothing.
  Part parts_[2];
  Part* unread_ = parts_;
  size_t cached_tokens_ = 0;
  bool needs_mask_ = false;
  bool has_ended_ = false;
  Status failure_;
  Awaited awaited_ = Awaited::kNothing;
  std::atomic<uint32_t> announcements_ = 0;
  Request* next_ = nullptr;  // To have arrived.
  uint64_t forks_ = 0;

  // The reader's.
  std::atomic<bool> is_being_read_ = false;
  tiercel_reply reply_ = {};
};

}  // namespace tiercel::text
