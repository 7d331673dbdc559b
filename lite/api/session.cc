// The C API's Sessions.

#include "lite/api/handles.h"

namespace tiercel::lite {
namespace {

Result<RunRequest> ReadRequest(const char* const* input_names, const tiercel_tensor* const* inputs,
                               size_t input_count, const char* const* output_names,
                               tiercel_tensor** outputs, size_t output_count) {
  if (input_count != 0) TIERCEL_TRY(RequireArgument(inputs, "inputs"));
  if (output_count != 0) TIERCEL_TRY(RequireArgument(outputs, "outputs"));
  return RunRequest{input_names,
                    {reinterpret_cast<const Tensor* const*>(inputs), input_count},
                    output_names,
                    {reinterpret_cast<Tensor**>(outputs), output_count}};
}

tiercel_error* With(tiercel_session* session, FunctionRef<Status(Session&)> call) {
  return ToCError(session != nullptr ? call(*FromHandle(session))
                                     : RequireArgument(session, "session"));
}

tiercel_error* Run(tiercel_session* session, Result<RunRequest> request, bool wait) {
  return With(session, [&](Session& s) {
    return request.ok() ? s.Run(*request, wait) : std::move(request).status();
  });
}

std::span<Plan* const> PlansOf(const tiercel_session* session) {
  if (session == nullptr) return {};
  return FromHandle(session)->plans_of_last_run();
}

}  // namespace

// Inside a namespace, GCC does not give a definition the visibility of its declaration.
#pragma GCC visibility push(default)
extern "C" {

tiercel_error* tiercel_session_create(const tiercel_model* model,
                                      const tiercel_session_options* options,
                                      tiercel_session** out) {
  return MakeHandle(out, [&]() -> Result<Shared<Session>> {
    TIERCEL_TRY(RequireArgument(model, "model"));
    TIERCEL_ASSIGN(const tiercel_session_options raw, ReadOptions(options));
    if (raw.plan_cache_size < 0) {
      return Error(StatusCode::kInvalidArgument,
                   "expected a plan_cache_size of 0 (the default) or more, found %d",
                   raw.plan_cache_size);
    }
    SessionOptions read = {.borrowed_stream = raw.cuda_stream,
                           .arena_owner = FromHandle(raw.share_arena_with),
                           .random_series = raw.random_series};
    if (raw.state_count != 0) {
      TIERCEL_TRY(RequireArgument(raw.state_inputs, "state_inputs"));
      TIERCEL_TRY(RequireArgument(raw.state_outputs, "state_outputs"));
      read.state_inputs = {raw.state_inputs, raw.state_count};
      read.state_outputs = raw.state_outputs;
    }
    if (raw.plan_cache_size != 0) read.plans_per_segment = raw.plan_cache_size;
    return Session::Create(Shared<Model>(FromHandle(model)), read);
  });
}

void tiercel_session_free(tiercel_session* session) { Shared<Session>::Drop(FromHandle(session)); }

tiercel_error* tiercel_session_run(tiercel_session* session, const char* const* input_names,
                                   const tiercel_tensor* const* inputs, size_t input_count,
                                   const char* const* output_names, tiercel_tensor** outputs,
                                   size_t output_count) {
  return Run(session,
             ReadRequest(input_names, inputs, input_count, output_names, outputs, output_count),
             true);
}

tiercel_error* tiercel_session_enqueue(tiercel_session* session, const char* const* input_names,
                                       const tiercel_tensor* const* inputs, size_t input_count,
                                       const char* const* output_names, tiercel_tensor** outputs,
                                       size_t output_count) {
  return Run(session,
             ReadRequest(input_names, inputs, input_count, output_names, outputs, output_count),
             false);
}

tiercel_error* tiercel_session_wait(tiercel_session* session) {
  return With(session, [](Session& s) { return s.Wait(); });
}

tiercel_error* tiercel_session_run_async(tiercel_session* session, const char* const* input_names,
                                         const tiercel_tensor* const* inputs, size_t input_count,
                                         const char* const* output_names, tiercel_tensor** outputs,
                                         size_t output_count,
                                         void (*done)(void* context, tiercel_error* error),
                                         void* context) {
  return With(session, [&](Session& s) -> Status {
    TIERCEL_TRY(RequireArgument(reinterpret_cast<void*>(done), "done"));
    TIERCEL_ASSIGN(const RunRequest request, ReadRequest(input_names, inputs, input_count,
                                                         output_names, outputs, output_count));
    return s.RunAsync(request, done, context);
  });
}

tiercel_error* tiercel_session_tune(tiercel_session* session, const char* const* input_names,
                                    const tiercel_tensor* const* inputs, size_t input_count,
                                    const char* const* output_names, tiercel_tensor** outputs,
                                    size_t output_count,
                                    void (*report)(void* context, size_t done, size_t total),
                                    void* context) {
  return With(session, [&](Session& s) -> Status {
    TIERCEL_ASSIGN(const RunRequest request, ReadRequest(input_names, inputs, input_count,
                                                         output_names, outputs, output_count));
    return s.Tune(request, [&](size_t done, size_t total) {
      if (report != nullptr) report(context, done, total);
    });
  });
}

void tiercel_session_cancel(tiercel_session* session) {
  if (session != nullptr) FromHandle(session)->interrupt().Cancel();
}

tiercel_error* tiercel_session_set_timeout(tiercel_session* session, double seconds) {
  return With(session, [&](Session& s) -> Status {
    if (!(seconds >= 0))
      return Error(StatusCode::kInvalidArgument,
                   "expected a timeout of 0 (none) or more seconds, found %g", seconds);
    s.interrupt().set_timeout(seconds);
    return {};
  });
}

void tiercel_session_set_cancel_poll(tiercel_session* session, int (*poll)(void* context),
                                     void* context) {
  if (session != nullptr) FromHandle(session)->interrupt().set_poll(poll, context);
}

tiercel_error* tiercel_session_prepare(tiercel_session* session, const char* const* input_names,
                                       const int32_t* ranks, const int64_t* const* shapes,
                                       size_t input_count, size_t* peak_bytes) {
  return With(session, [&](Session& s) -> Status {
    if (input_count != 0) {
      TIERCEL_TRY(RequireArgument(ranks, "ranks"));
      TIERCEL_TRY(RequireArgument(shapes, "shapes"));
    }
    const auto shape = [&](size_t i) { return ReadShape(ranks[i], shapes[i]); };
    TIERCEL_ASSIGN(const size_t peak, s.Prepare({input_names, input_count, shape}));
    if (peak_bytes != nullptr) *peak_bytes = peak;
    return {};
  });
}

tiercel_error* tiercel_session_release_memory(tiercel_session* session) {
  return With(session, [](Session& s) { return s.ReleaseMemory(); });
}

void tiercel_session_set_profiling(tiercel_session* session, int enabled) {
  if (session != nullptr) FromHandle(session)->set_profiling(enabled != 0);
}

size_t tiercel_session_step_count(const tiercel_session* session) {
  size_t count = 0;
  for (Plan* plan : PlansOf(session)) count += plan->launches().size();
  return count;
}

const tiercel_step_info* tiercel_session_step(const tiercel_session* session, size_t index) {
  for (Plan* plan : PlansOf(session)) {
    if (index < plan->launches().size()) return &plan->launches()[index].info;
    index -= plan->launches().size();
  }
  return nullptr;
}

size_t tiercel_session_arena_bytes(const tiercel_session* session) {
  return session != nullptr ? FromHandle(session)->arena_bytes() : 0;
}

size_t tiercel_session_arena_blocks(const tiercel_session* session, tiercel_arena_block* blocks,
                                    size_t capacity) {
  size_t count = 0;
  size_t steps_before = 0;
  for (Plan* plan : PlansOf(session)) {
    for (const ArenaBlock& block : plan->arena_blocks()) {
      if (block.bytes == 0) continue;
      if (blocks != nullptr && count < capacity) {
        blocks[count] = {block.offset, block.bytes, steps_before + block.first_use,
                         steps_before + block.last_use};
      }
      ++count;
    }
    steps_before += plan->launches().size();
  }
  return count;
}

}  // extern "C"
#pragma GCC visibility pop
}  // namespace tiercel::lite
