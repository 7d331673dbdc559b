#pragma once

#include <atomic>
#include <cstddef>
#include <span>

#include "dnn/core/mutex.h"
#include "lite/bindings.h"
#include "lite/executor.h"
#include "lite/model.h"

namespace tiercel::lite {

class Session;

struct SessionOptions {
  size_t plans_per_segment = 64;
  void* borrowed_stream = nullptr;
  Session* arena_owner = nullptr;
  std::span<const char* const> state_inputs = {};
  const char* const* state_outputs = nullptr;  // As many.
};

// One caller's stream, arena and plans. Its methods have the contracts of their C functions.
class Session : public Counted {
 public:
  using Done = void (*)(void* context, tiercel_error* error);

  static Result<Shared<Session>> Create(const Shared<Model>& model, const SessionOptions& options);

  Session(Shared<Model> model, size_t plans_per_segment)
      : model_(std::move(model)), plans_per_segment_(plans_per_segment), states_(model_->host()) {}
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
    explicit Arena(Shared<Model> owner) : model(std::move(owner)) {}

    Shared<Model> model;  // Whose allocator the memory is from.
    Buffer memory;
    Mutex mutex;
    bool shared = false;
  };

  // All that ReleaseMemory drops, and that the next run makes again.
  struct Working {
    Working(const Model& model, Stream& stream, Buffer& arena, Allocator& arena_allocator,
            const Interrupt& interrupt, size_t plans)
        : transfers(model, stream),
          executor(transfers, arena, arena_allocator, interrupt, plans),
          bindings(transfers, executor) {}

    Transfers transfers;
    Executor executor;
    Bindings bindings;
  };

  struct AsyncRun {
    RunRequest request;
    Done done = nullptr;
    void* context = nullptr;
  };

  Status JoinArena(Session& owner);
  Status AddState(const char* input_name, const char* output_name);
  Status Claim();
  // On a claimed Session: calls `work` inside Stream::Enter, with the arena's turn, and ends the
  // claim.
  Status Finish(FunctionRef<Status()> work);
  Status MakeWorking();
  Status RunClaimed(const RunRequest& request, bool wait);

  Shared<Model> model_;
  size_t plans_per_segment_;
  Shared<Arena> arena_;
  Owned<Stream> stream_;
  Vector<State> states_;
  Owned<Working> working_;
  Interrupt interrupt_;
  AsyncRun async_;
  std::atomic<bool> busy_ = false;
  bool profiling_ = false;
};

}  // namespace tiercel::lite
