#include "lite/exec/session.h"

#include <algorithm>
#include <cstring>

#include "dnn/platform/clock.h"
#include "lite/c_error.h"
#include "lite/model/signature.h"

namespace tiercel::lite {
namespace {

constexpr StatusCode kInvalid = StatusCode::kInvalidArgument;

// Each series has this many runs to itself.
constexpr uint64_t kRunsPerSeries = uint64_t{1} << 40;

// On a thread of RunAsync.
constinit thread_local const Session* served_by_this_thread = nullptr;

// Whether a thread other than this one is noted there. In a forked child it no longer exists.
bool IsAnotherThread(const std::atomic<platform::ThreadId>& noted) {
  const platform::ThreadId thread = noted.load(std::memory_order_relaxed);
  return thread != 0 && thread != platform::CurrentThread();
}

// Starts afresh, and leaks what a thread that vanished in a fork may have left half changed.
template <class T>
void Abandon(T& object) {
  new (&object) T();
}

// Queued runs follow each other with no gap, so the wall clock times the device.
Result<double> SecondsPerRun(Session& session, const RunRequest& request, int runs) {
  const double start = platform::Seconds();
  for (int run = 0; run < runs; ++run) TIERCEL_TRY(session.Run(request, run + 1 == runs));
  return (platform::Seconds() - start) / runs;
}

// `runs` is the length of a timed burst. The first call settles it, so that all are alike.
Result<double> PlanAndTime(Session& session, const RunRequest& request, int& runs) {
  constexpr double kBurstSeconds = 0.002;
  TIERCEL_TRY(session.ReleaseMemory());
  // The first run of a plan launches its kernels, and the second records them.
  TIERCEL_TRY(SecondsPerRun(session, request, 2).status());
  if (runs == 0) {
    TIERCEL_ASSIGN(const double rough, SecondsPerRun(session, request, 1));
    runs = static_cast<int>(std::clamp(kBurstSeconds / rough, 2.0, 16.0));
  }
  double times[5];
  for (double& time : times) {
    TIERCEL_ASSIGN(time, SecondsPerRun(session, request, runs));
  }
  std::ranges::sort(times);
  return times[std::size(times) / 2];
}

}  // namespace

Session::Arena::Arena(Shared<Model> owner)
    : model(std::move(owner)),
      fork_guard(
          nullptr,
          [](void* self) {
            Arena& arena = *static_cast<Arena*>(self);
            if (IsAnotherThread(arena.holder)) Abandon(arena.holder);
            if (arena.holder == 0) Abandon(arena.mutex);
          },
          this) {}

Session::Session(Shared<Model> model, size_t plans_per_segment)
    : model_(std::move(model)),
      plans_per_segment_(plans_per_segment),
      states_(model_->host()),
      serials_(model_->host()),
      fork_guard_(
          nullptr, [](void* self) { static_cast<Session*>(self)->RecoverFromFork(); }, this) {}

void Session::RecoverFromFork() {
  background_threads_ = served_by_this_thread == this ? 1 : 0;
  if (IsAnotherThread(worker_)) {
    Abandon(working_);
    for (State& state : states_) state.Abandon();
    Abandon(worker_);
  }
  if (worker_ != 0) return;  // The fork came from a callback, whose run goes on.
  Unclaim();
}

Result<Shared<Session>> Session::Create(const Shared<Model>& model, const SessionOptions& options) {
  if (options.borrowed_stream != nullptr && model->device().is_host()) {
    return Error(kInvalid, "a CUDA stream was given for a model on the CPU");
  }
  const MemorySource& source = model->host_memory()->source;
  TIERCEL_ASSIGN(Shared<Session> session,
                 Shared<Session>::Make(source, model, options.plans_per_segment));
  if (options.arena_owner != nullptr) {
    TIERCEL_TRY(session->JoinArena(*options.arena_owner));
  } else {
    TIERCEL_ASSIGN(session->arena_, Shared<Arena>::Make(source, model));
  }
  for (size_t i = 0; i < options.state_inputs.size(); ++i)
    TIERCEL_TRY(
        session->AddState(options.state_inputs[i], options.state_outputs[i]).In("state %zu", i));
  TIERCEL_TRY(session->serials_.Resize(model->schedule().segment_count));
  std::ranges::fill(session->serials_, options.random_series * kRunsPerSeries);
  TIERCEL_ASSIGN(session->stream_, model->device().NewStream(options.borrowed_stream));
  return session;
}

// It needs no turn at the arena, so it never waits for another Session.
Session::~Session() {
  EndAsyncRuns();
  model_->host_memory()->outputs->Clear();
  if (!stream_ || !stream_->Enter().ok()) return;
  // Queued work may still be using the plans, and nobody is left to tell of a failure.
  (void)stream_->Synchronize();
  working_ = Owned<Working>();
  stream_->Leave();
}

Status Session::JoinArena(Session& owner) {
  if (owner.model_->device_id() != model_->device_id()) {
    return Error(kInvalid, "expected to share the arena of a Session on %s, found one on %s",
                 model_->device_id().name(), owner.model_->device_id().name());
  }
  return owner.ClaimAndWork([&] {
    arena_ = owner.arena_;
    arena_->shared = true;
    return owner.stream_->Synchronize();
  });
}

Status Session::AddState(const char* input_name, const char* output_name) {
  const format::Region& main = model_->program().main();
  TIERCEL_ASSIGN(const size_t input, FindValue(main.parameters, &input_name, 0, "input"));
  TIERCEL_ASSIGN(const size_t output, FindValue(main.result_infos, &output_name, 0, "output"));
  const DType type = main.parameters[input].type;
  if (IsOpaque(type) || type != main.result_infos[output].type) {
    return Error(kInvalid, "expected '%s' and '%s' to be numbers of one type, found %s and %s",
                 input_name, output_name, NameOf(type), NameOf(main.result_infos[output].type));
  }
  for (const State& other : states_) {
    if (other.input() == input || other.output() == output)
      return Error(kInvalid, "'%s' or '%s' is in another state already", input_name, output_name);
  }
  return states_.Append(State(input, output));
}

Status Session::Claim() {
  if (busy_.exchange(true, std::memory_order_acquire)) {
    return Error(kInvalid, "the Session is in use by another call; give each thread its own");
  }
  interrupt_.StartRun();
  return {};
}

Status Session::Work(FunctionRef<Status()> work) {
  const InterruptScope interruptible(&interrupt_, InterruptScope::Role::kRunner);
  while (!arena_->mutex.LockSoon()) TIERCEL_TRY(CheckInterrupt());
  arena_->holder.store(platform::CurrentThread(), std::memory_order_relaxed);
  worker_.store(platform::CurrentThread(), std::memory_order_relaxed);
  const cpu::UsingExternalThreads threads(model_->external_threads());
  Status status = stream_->Enter();
  if (status.ok()) {
    status = work();
    stream_->Leave();
  }
  worker_.store({}, std::memory_order_release);
  arena_->holder.store({}, std::memory_order_release);
  arena_->mutex.Unlock();
  return status;
}

Status Session::ClaimAndWork(FunctionRef<Status()> work) {
  TIERCEL_TRY(Claim());
  Status status = Work(work);
  Unclaim();
  return status;
}

Status Session::MakeWorking() {
  if (working_) return {};
  TIERCEL_ASSIGN(
      Owned<Working> working,
      MakeOwned<Working>(model_->host(), *model_, *stream_, arena_->memory,
                         arena_->model->device().memory(), serials_, plans_per_segment_));
  TIERCEL_TRY(working->executor.Initialize());
  TIERCEL_TRY(working->bindings.Initialize(states_));
  working_ = std::move(working);
  return {};
}

Status Session::RunOnce(const RunRequest& request, bool wait) {
  TIERCEL_TRY(MakeWorking());
  working_->executor.set_profiling(profiling_);
  return working_->bindings.Run(request, wait || arena_->shared);
}

Status Session::Run(const RunRequest& request, bool wait) {
  return ClaimAndWork([&] { return RunOnce(request, wait); });
}

void* Session::RunInBackground(void* self) {
  auto* session = static_cast<Session*>(self);
  const AsyncRun run = session->async_;
  served_by_this_thread = session;
  tiercel_error* error =
      ToCError(session->Work([&] { return session->RunOnce(run.request, true); }));
  session->Unclaim();
  run.done(run.context, error);
  // Unless `done` has freed it.
  if (served_by_this_thread != nullptr) --session->background_threads_;
  return nullptr;
}

// A thread for each run costs some tens of microseconds, and leaves none behind to go stale in a
// fork.
Status Session::RunAsync(const RunRequest& request, Done done, void* context) {
  if (is_closing_) return Error(StatusCode::kCancelled, "the Session is being freed");
  TIERCEL_TRY(Claim());
  async_ = {request, done, context};
  ++background_threads_;
  if (const int failure = platform::StartDetached(RunInBackground, this)) {
    --background_threads_;
    Unclaim();
    return Error(StatusCode::kOutOfMemory, "cannot start a thread: %s", std::strerror(failure));
  }
  return {};
}

// It looks again and again, since a callback may have started another run.
void Session::EndAsyncRuns() {
  is_closing_ = true;
  if (served_by_this_thread == this) {
    served_by_this_thread = nullptr;
    --background_threads_;
  }
  for (; background_threads_ != 0; platform::Sleep(20e-6)) interrupt_.Cancel();
}

Status Session::Wait() {
  return ClaimAndWork([&] { return Transfers(*model_, *stream_).Wait(); });
}

Result<size_t> Session::Prepare(const ShapeRequest& request) {
  size_t peak = 0;
  TIERCEL_TRY(ClaimAndWork([&]() -> Status {
    TIERCEL_TRY(MakeWorking());
    model_->host_memory()->outputs->Clear();  // The peak counts new outputs.
    TIERCEL_ASSIGN(const size_t growth, working_->bindings.Prepare(request, arena_bytes()));
    peak = model_->device().memory().bytes_in_use() + growth;
    return {};
  }));
  return peak;
}

Status Session::ReleaseMemory() {
  return ClaimAndWork([&]() -> Status {
    TIERCEL_TRY(Transfers(*model_, *stream_).Wait());
    working_ = Owned<Working>();
    arena_->memory.Release();
    model_->host_memory()->outputs->Clear();
    return {};
  });
}

Status Session::Tune(const RunRequest& request, FunctionRef<void(size_t, size_t)> report) {
  if (!states_.empty()) {
    return Error(StatusCode::kInvalidArgument,
                 "tuning runs a model many times, so it needs a Session with no state");
  }
  TIERCEL_TRY(Run(request, true));
  int runs = 0;
  TIERCEL_TRY(model_->device().Tune([&] { return PlanAndTime(*this, request, runs); }, report));
  TIERCEL_TRY(ReleaseMemory());
  return Run(request, true);
}

}  // namespace tiercel::lite
