// Continuous batching: which tokens of which sequences each run of the model computes.
#pragma once

#include <cstddef>
#include <cstdint>

#include "dnn/core/vector.h"
#include "text/generation/decoder.h"
#include "text/generation/page_pool.h"
#include "text/generation/sequence.h"
#include "text/sampling/sampler.h"

namespace tiercel::text {

// Each step has one budget of tokens. Replies get theirs first, then prompts in the order of their
// arrival, and drafts may have what is left.
//
// A sequence starts once there are pages for its prompt, and takes more as it grows. If there are
// none, the youngest gives its pages up, waits, and computes again what has left the cache by then.
// So the oldest always advances, and no order of events changes a reply.
//
// It is for one thread.
class Scheduler {
 public:
  struct Options {
    size_t vocabulary;
    PagePool::Options pool;
    size_t step_tokens;
    size_t max_running;
    // Steps get drafts as long as they stay within this many rows, where a row costs little.
    size_t draft_rows;
  };

  Scheduler(Allocator& memory, Decoder& decoder, const Options& options);
  Status Initialize();

  // It is the scheduler's until its OnEnd, which comes at once if there is no memory for it.
  void Add(Sequence& sequence);
  // False if nothing can advance until a sequence is added, cancelled or given a mask.
  //
  // Sequences that await their masks keep their places, unless their reader is waiting for one that
  // has none, or the masks are overdue.
  bool Step(bool are_masks_overdue = false);

  bool empty() const { return running_.empty() && waiting_.empty(); }
  const PagePool& pool() const { return pool_; }

 private:
  size_t PagesFor(size_t tokens) const { return CeilDiv(tokens, options_.pool.page_size); }
  std::span<const int32_t> PageOfTokens(const Sequence& sequence, size_t index) const;
  // The tokens that must go through the model. The last one of all never does.
  static size_t Target(const Sequence& sequence);

  void DropCancelled();
  void GrowRunning();
  void Plan(bool are_masks_overdue);
  bool SuspendStalled(bool are_masks_overdue);
  bool IsBeingComputed(const Sequence& sequence, size_t page) const;
  bool Start(Sequence& sequence);
  void AddChunk(Sequence& sequence);
  void AddDrafts();
  void AddTurns();
  void TakePages(Sequence& sequence, size_t tokens);
  void ReleasePages(Sequence& sequence);
  void Suspend(Sequence& sequence);
  void End(Sequence& sequence, Status status);

  // Each says whether the sequence goes on.
  Result<bool> Advance(Sequence& sequence, const Chunk& chunk, size_t logit_row);
  Result<bool> Emit(Sequence& sequence, size_t logit_row, size_t turn);

  Decoder& decoder_;
  Options options_;
  PagePool pool_;
  Sampler sampler_;
  Vector<Sequence*> running_;  // Both have the oldest first.
  Vector<Sequence*> waiting_;
  size_t step_tokens_;     // Below the option's while memory is short.
  size_t good_steps_ = 0;  // Since it last was.

  // The step in hand.
  Vector<Chunk> chunks_;
  Vector<Sequence*> members_;
  size_t rows_ = 0;
  size_t scored_rows_ = 0;
  size_t turns_ = 1;
};

}  // namespace tiercel::text
