// Running models. The Python class holds a lock around each of these calls but `cancel`.
#include <nanobind/stl/optional.h>

#include <atomic>

#include "python/native/bindings.h"
#include "python/native/gil.h"
#include "python/native/signals.h"

namespace tiercel::python {
namespace {

// While it is set, it ends each run that watches it. Unlike `cancel`, it cannot come too early.
struct StopFlag {
  std::atomic<bool> is_set = false;
};

int Poll(void* flag) {
  if (flag != nullptr && static_cast<StopFlag*>(flag)->is_set) return 1;
  return HandleSignals();
}

// The caller keeps `flag` alive until it has been replaced.
void Watch(Session& session, StopFlag* flag) {
  tiercel_session_set_cancel_poll(session.get(), Poll, flag);
}

void InitSession(Session* self, const Model& model, int32_t plan_cache_size, uintptr_t stream,
                 const Session* share_arena_with, const Dict<nb::str>& state,
                 uint64_t random_series) {
  SessionOptions options = {.plan_cache_size = plan_cache_size,
                            .cuda_stream = reinterpret_cast<void*>(stream),
                            .share_arena_with = share_arena_with,
                            .random_series = random_series};
  for (const auto [input, output] : state) options.state[ToString(input)] = ToString(output);
  const WithoutGil released;
  new (self) Session(model, options);
  Watch(*self, nullptr);
}

template <void (Session::*kRun)(const NamedTensors&, NamedTensors&)>
std::vector<Tensor> Run(Session& session, const Dict<Tensor>& given,
                        const Dict<std::optional<Tensor>>& wanted) {
  const NamedTensors inputs = ToNamedTensors(given);
  NamedTensors outputs = ToNamedTensors(wanted);
  const SignalScope signals;
  const WithoutGil released;
  (session.*kRun)(inputs, outputs);
  std::vector<Tensor> results;
  for (NamedTensor& output : outputs) results.push_back(std::move(output.tensor));
  return results;
}

void Wait(Session& session) {
  const SignalScope signals;
  const WithoutGil released;
  session.Wait();
}

size_t Prepare(Session& session, const Dict<Tensor::Dims>& given) {
  std::map<std::string, Tensor::Dims> shapes;
  for (const auto [name, shape] : given) shapes[ToString(name)] = nb::cast<Tensor::Dims>(shape);
  const SignalScope signals;
  const WithoutGil released;
  return session.Prepare(shapes);
}

}  // namespace

nb::class_<Session> BindSession(nb::module_& module) {
  nb::class_<StepInfo>(module, "Step")
      .def_ro("name", &StepInfo::name)
      .def_ro("op", &StepInfo::op)
      .def_ro("kernel", &StepInfo::kernel)
      .def_ro("device", &StepInfo::device)
      .def_ro("dtype", &StepInfo::type)
      .def_ro("shape", &StepInfo::shape)
      .def_ro("milliseconds", &StepInfo::milliseconds);

  nb::class_<StopFlag>(module, "StopFlag")
      .def(nb::init<>())
      .def_prop_rw(
          "is_set", [](const StopFlag& flag) { return flag.is_set.load(); },
          [](StopFlag& flag, bool is_set) { flag.is_set = is_set; });

  return nb::class_<Session>(module, "Session")
      .def("__init__", InitSession, "model"_a, nb::kw_only(), "plan_cache_size"_a, "stream"_a,
           "share_arena_with"_a.none(), "state"_a, "random_series"_a)
      .def("run", Run<&Session::Run>, "inputs"_a, "outputs"_a)
      .def("enqueue", Run<&Session::Enqueue>, "inputs"_a, "outputs"_a)
      .def("wait", Wait)
      .def("cancel", &Session::Cancel)
      .def("watch", Watch, "flag"_a.none())
      .def("set_timeout", &Session::SetTimeout, "seconds"_a)
      .def("prepare", Prepare, "shapes"_a)
      .def("release_memory", &Session::ReleaseMemory, ReleasesGil())
      .def("set_profiling", &Session::SetProfiling, "enabled"_a)
      .def_prop_ro("steps", &Session::steps)
      .def_prop_ro("arena_bytes", &Session::arena_bytes);
}

}  // namespace tiercel::python
