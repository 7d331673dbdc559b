#pragma once

#include <atomic>
#include <cstddef>
#include <span>

#include "dnn/core/interrupt.h"
#include "dnn/platform/fork_guard.h"
#include "dnn/platform/mutex.h"
#include "dnn/platform/threads.h"
#include "lite/exec/bindings.h"
#include "lite/exec/executor.h"
#include "lite/model/model.h"

namespace tiercel::lite {

class Session;

struct SessionOptions {
  size_t plans_per_segment = 64;
  void* borrowed_stream = nullptr;
  Session* arena_owner = nullptr;
  std::span<const char* const> state_inputs = {};
  const char* const* state_outputs = nullptr;  // As many.
  uint64_t random_series = 0;
};

// One caller's stream, arena and plans. Its methods have the contracts of their C functions.
class Session : public Counted {
 public:
  using Done = void (*)(void* context, tiercel_error* error);

  static Result<Shared<Session>> Create(const Shared<Model>& model, const SessionOptions& options);

  Session(Shared<Model> model, size_t plans_per_segment);
  ~Session();

  Status Run(const RunRequest& request, bool wait);
  Status RunAsync(const RunRequest& request, Done done, void* context);
  Status Wait();
  // Gives the peak of the device's memory.
  Result<size_t> Prepare(const ShapeRequest& request);
  Status ReleaseMemory();
  Status Tune(const RunRequest& request, FunctionRef<void(size_t, size_t)> report);

  Interrupt& interrupt() { return interrupt_; }
  void set_profiling(bool enabled) { profiling_ = enabled; }
  std::span<Plan* const> plans_of_last_run() const {
    return working_ ? working_->executor.plans_of_last_run() : std::span<Plan*>();
  }
  size_t arena_bytes() const { return arena_->memory.size(); }

 private:
  // Sessions that share one hold its mutex until their work on it is complete.
  struct Arena : Counted {
    explicit Arena(Shared<Model> owner);

    Shared<Model> model;  // Whose allocator the memory is from.
    Buffer memory;
    Mutex mutex;
    std::atomic<platform::ThreadId> holder = {};
    bool shared = false;
    ForkGuard fork_guard;
  };

  // All that ReleaseMemory drops, and that the next run makes again.
  struct Working {
    Working(const Model& model, Stream& stream, Buffer& arena, Allocator& arena_allocator,
            std::span<uint64_t> serials, size_t plans)
        : staging(stream, model.device().pinned_memory()),
          transfers(model, stream, &staging),
          executor(transfers, arena, arena_allocator, serials, plans),
          bindings(transfers, executor) {}

    gpu::Staging staging;
    Transfers transfers;
    Executor executor;
    Bindings bindings;
  };

  struct AsyncRun {
    RunRequest request;
    Done done = nullptr;
    void* context = nullptr;
  };

  static void* RunInBackground(void* self);
  // Cancels what runs in the background, and waits until each `done` has returned.
  void EndAsyncRuns();
  void RecoverFromFork();
  Status JoinArena(Session& owner);
  Status AddState(const char* input_name, const char* output_name);
  Status Claim();
  void Unclaim() { busy_.store(false, std::memory_order_release); }
  // On a claimed Session: calls `work` inside Stream::Enter, with the arena's turn.
  Status Work(FunctionRef<Status()> work);
  // The same, between Claim and Unclaim.
  Status ClaimAndWork(FunctionRef<Status()> work);
  Status MakeWorking();
  Status RunOnce(const RunRequest& request, bool wait);

  Shared<Model> model_;
  size_t plans_per_segment_;
  Shared<Arena> arena_;
  Owned<Stream> stream_;
  Vector<State> states_;
  Vector<uint64_t> serials_;  // For each segment; see RunArgs::serial.
  Owned<Working> working_;
  Interrupt interrupt_;
  AsyncRun async_;
  std::atomic<int> background_threads_ = 0;  // Running, or in their callbacks.
  std::atomic<bool> is_closing_ = false;
  std::atomic<bool> busy_ = false;
  std::atomic<platform::ThreadId> worker_ = {};  // While it is inside Work.
  bool profiling_ = false;
  ForkGuard fork_guard_;
};

}  // namespace tiercel::lite
