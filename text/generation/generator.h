// Runs the scheduler on a thread of its own, for requests from any number of others.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "dnn/platform/fork_guard.h"
#include "dnn/platform/mutex.h"
#include "dnn/platform/threads.h"
#include "lite/model/shared.h"
#include "text/generation/packed_decoder.h"
#include "text/generation/scheduler.h"
#include "text/text_codec.h"
#include "tiercel/tiercel_generator.h"

namespace tiercel::text {

class Request;

// Once it is open, any thread may call any method.
class Generator : public lite::Counted {
 public:
  Generator();
  // Every request must have ended or been cancelled.
  ~Generator();
  Status Open(const tiercel_model* model, const tiercel_generator_options& options);

  Allocator& memory() { return memory_; }
  const TextCodec& codec() const { return *codec_; }
  size_t vocabulary() const { return decoder_.vocabulary(); }
  size_t context_length() const;
  tiercel_generator_counts counts() const;
  // For a prompt of that many tokens or bytes, which leaves the reply no room.
  Status TooLong(size_t count, const char* unit = "tokens") const;
  uint64_t NewSeed();

  // Holds a reference until the request has ended.
  Status Submit(const lite::Shared<Request>& request);
  // After a request has been cancelled or given a mask.
  void Wake();

 private:
  friend class Request;

  Status MakeScheduler();
  void Work();
  void RecoverFromFork();

  Allocator memory_;
  Owned<TextCodec> codec_;
  size_t model_context_ = 0;
  Scheduler::Options scheduling_ = {};
  std::atomic<uint64_t> seeds_ = 0;
  std::atomic<uint64_t> unfinished_ = 0;
  std::atomic<uint32_t> wakes_ = 0;

  // The worker's, while there is one.
  PackedDecoder decoder_;
  Owned<Scheduler> scheduler_;

  // It guards the rest, and what each request hands to its reader.
  Mutex mutex_;
  Request* first_arrived_ = nullptr;
  Request* last_arrived_ = nullptr;
  platform::ThreadId worker_ = 0;  // Until it is joined.
  bool is_working_ = false;
  uint64_t forks_ = 0;  // That this is a child of, and that cut the worker off.

  ForkGuard fork_guard_;
};

}  // namespace tiercel::text
