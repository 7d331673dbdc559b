#include "lite/session.h"

#include <pthread.h>

#include <cstring>

#include "lite/c_error.h"
#include "lite/signature.h"

namespace tiercel::lite {
namespace {

constexpr StatusCode kInvalid = StatusCode::kInvalidArgument;

}  // namespace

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
  TIERCEL_ASSIGN(session->stream_, model->device().NewStream(options.borrowed_stream));
  return session;
}

Session::~Session() {
  if (!stream_) return;
  // Queued work may still be using the plans, and nobody is left to tell of a failure.
  (void)Finish([&] {
    Status status = stream_->Synchronize();
    working_ = Owned<Working>();
    return status;
  });
}

Status Session::JoinArena(Session& owner) {
  if (owner.model_->device_id() != model_->device_id()) {
    return Error(kInvalid, "expected to share the arena of a Session on %s, found one on %s",
                 model_->device_id().name(), owner.model_->device_id().name());
  }
  TIERCEL_TRY(owner.Claim());
  return owner.Finish([&] {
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

Status Session::Finish(FunctionRef<Status()> work) {
  Status status = [&] {
    const MutexLock turn(arena_->mutex);
    const cpu::UsingLentThreads threads(model_->lent_threads());
    TIERCEL_TRY(stream_->Enter());
    Status worked = work();
    stream_->Leave();
    return worked;
  }();
  busy_.store(false, std::memory_order_release);
  return status;
}

Status Session::MakeWorking() {
  if (working_) return {};
  TIERCEL_ASSIGN(
      Owned<Working> working,
      MakeOwned<Working>(model_->host(), *model_, *stream_, arena_->memory,
                         arena_->model->device().memory(), interrupt_, plans_per_segment_));
  TIERCEL_TRY(working->executor.Initialize());
  TIERCEL_TRY(working->bindings.Initialize(states_));
  working_ = std::move(working);
  return {};
}

Status Session::RunClaimed(const RunRequest& request, bool wait) {
  return Finish([&] {
    TIERCEL_TRY(MakeWorking());
    working_->executor.set_profiling(profiling_);
    return working_->bindings.Run(request, wait || arena_->shared);
  });
}

Status Session::Run(const RunRequest& request, bool wait) {
  TIERCEL_TRY(Claim());
  return RunClaimed(request, wait);
}

// A thread for each run costs some tens of microseconds, and leaves none behind to go stale in a
// fork.
Status Session::RunAsync(const RunRequest& request, Done done, void* context) {
  TIERCEL_TRY(Claim());
  async_ = {request, done, context};
  const auto body = [](void* self) -> void* {
    auto* session = static_cast<Session*>(self);
    const AsyncRun run = session->async_;
    tiercel_error* error = ToCError(session->RunClaimed(run.request, true));
    Shared<Session>::Drop(session);
    run.done(run.context, error);
    return nullptr;
  };
  Session* reference = Shared<Session>(this).Release();
  pthread_t thread = {};
  if (const int failure = pthread_create(&thread, nullptr, body, reference); failure != 0) {
    busy_.store(false, std::memory_order_release);
    Shared<Session>::Drop(reference);
    return Error(StatusCode::kOutOfMemory, "cannot start a thread: %s", std::strerror(failure));
  }
  pthread_detach(thread);
  return {};
}

Status Session::Wait() {
  TIERCEL_TRY(Claim());
  return Finish([&] { return Transfers(*model_, *stream_).Wait(); });
}

Result<size_t> Session::Prepare(const ShapeRequest& request) {
  TIERCEL_TRY(Claim());
  size_t peak = 0;
  TIERCEL_TRY(Finish([&]() -> Status {
    TIERCEL_TRY(MakeWorking());
    TIERCEL_ASSIGN(const size_t growth, working_->bindings.Prepare(request, arena_bytes()));
    peak = model_->device().memory().bytes_in_use() + growth;
    return {};
  }));
  return peak;
}

Status Session::ReleaseMemory() {
  TIERCEL_TRY(Claim());
  return Finish([&]() -> Status {
    TIERCEL_TRY(Transfers(*model_, *stream_).Wait());
    working_ = Owned<Working>();
    arena_->memory.Release();
    return {};
  });
}

}  // namespace tiercel::lite
