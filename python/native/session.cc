// Running models. The Python class holds a lock around each of these calls but `cancel`.
#include <algorithm>
#include <chrono>

#include "python/native/interop.h"

namespace tiercel::python {
namespace {

Session& ParseSession(PyObject* arguments) {
  PyObject* capsule;
  Parse(arguments, "O", &capsule);
  return Unbox<Session>(capsule);
}

// Reads a dict from names to tensors or None.
NamedTensors ToNamedTensors(PyObject* dict) {
  NamedTensors list;
  PyObject *name, *tensor;
  for (Py_ssize_t position = 0; PyDict_Next(dict, &position, &name, &tensor);) {
    list.push_back({ToString(name), tensor == Py_None ? Tensor() : Unbox<Tensor>(tensor)});
  }
  return list;
}

// Runs Python's signal handlers during a run on the main thread. What one raises, such as
// KeyboardInterrupt, cancels the run and stays set.
int HandleSignals(void* /*context*/) {
  using Clock = std::chrono::steady_clock;
  static Clock::time_point next_look;
  if (!IsMainThread()) return 0;
  const Clock::time_point start = Clock::now();
  if (start < next_look) return 0;
  const WithGil gil;
  // Another thread that computes in Python keeps the GIL for milliseconds. Looking less often then
  // holds the cost to a hundredth of the run.
  const Clock::duration waited = Clock::now() - start;
  next_look = start + std::min<Clock::duration>(100 * waited, std::chrono::milliseconds(500));
  return PyErr_CheckSignals();
}

Ref NoteMainThread(PyObject* arguments) {
  unsigned long id;
  Parse(arguments, "k", &id);
  SetMainThread(id);
  return None();
}

Ref CreateSession(PyObject* arguments) {
  PyObject *capsule, *stream, *arena_owner, *state, *input, *output;
  int plan_cache_size;
  unsigned long long random_series;
  Parse(arguments, "OiOOO!K", &capsule, &plan_cache_size, &stream, &arena_owner, &PyDict_Type,
        &state, &random_series);
  const Model& model = Unbox<Model>(capsule);
  SessionOptions options = {plan_cache_size, ToAddress(stream),
                            arena_owner == Py_None ? nullptr : &Unbox<Session>(arena_owner)};
  for (Py_ssize_t position = 0; PyDict_Next(state, &position, &input, &output);)
    options.state[ToString(input)] = ToString(output);
  options.random_series = random_series;
  Session session = WithoutGil([&] { return Session(model, options); });
  tiercel_session_set_cancel_poll(session.get(), HandleSignals, nullptr);
  return Box(std::move(session));
}

Ref Run(PyObject* arguments) {
  PyObject *capsule, *input_dict, *output_dict;
  int wait;
  Parse(arguments, "OO!O!p", &capsule, &PyDict_Type, &input_dict, &PyDict_Type, &output_dict,
        &wait);
  Session& session = Unbox<Session>(capsule);
  const NamedTensors inputs = ToNamedTensors(input_dict);
  NamedTensors outputs = ToNamedTensors(output_dict);
  WithoutGil([&] { wait ? session.Run(inputs, outputs) : session.Enqueue(inputs, outputs); });
  return MakeTuple(outputs, [](const NamedTensor& output) { return Box(output.tensor); });
}

Ref Wait(PyObject* arguments) {
  Session& session = ParseSession(arguments);
  WithoutGil([&] { session.Wait(); });
  return None();
}

Ref Cancel(PyObject* arguments) {
  ParseSession(arguments).Cancel();
  return None();
}

Ref SetTimeout(PyObject* arguments) {
  PyObject* capsule;
  double seconds;
  Parse(arguments, "Od", &capsule, &seconds);
  Unbox<Session>(capsule).SetTimeout(seconds);
  return None();
}

Ref Prepare(PyObject* arguments) {
  PyObject *capsule, *dict, *name, *shape;
  Parse(arguments, "OO!", &capsule, &PyDict_Type, &dict);
  std::map<std::string, Tensor::Dims> shapes;
  for (Py_ssize_t position = 0; PyDict_Next(dict, &position, &name, &shape);)
    shapes[ToString(name)] = ToDims(shape);
  Session& session = Unbox<Session>(capsule);
  return Own(PyLong_FromSize_t(WithoutGil([&] { return session.Prepare(shapes); })));
}

Ref ReleaseMemory(PyObject* arguments) {
  Session& session = ParseSession(arguments);
  WithoutGil([&] { session.ReleaseMemory(); });
  return None();
}

Ref SetProfiling(PyObject* arguments) {
  PyObject* capsule;
  int enabled;
  Parse(arguments, "Op", &capsule, &enabled);
  Unbox<Session>(capsule).SetProfiling(enabled != 0);
  return None();
}

Ref Steps(PyObject* arguments) {
  return MakeTuple(ParseSession(arguments).steps(), [](const StepInfo& step) {
    return Build("OsssiOd", FromString(step.name).get(), step.op.c_str(), step.kernel.c_str(),
                 step.device.c_str(), step.type, FromDims(step.shape).get(), step.milliseconds);
  });
}

Ref ArenaBytes(PyObject* arguments) {
  return Own(PyLong_FromSize_t(ParseSession(arguments).arena_bytes()));
}

}  // namespace

PyMethodDef session_functions[] = {
    {"note_main_thread", Guarded<NoteMainThread>, METH_VARARGS},
    {"create_session", Guarded<CreateSession>, METH_VARARGS},
    {"run", Guarded<Run>, METH_VARARGS},
    {"wait", Guarded<Wait>, METH_VARARGS},
    {"cancel", Guarded<Cancel>, METH_VARARGS},
    {"set_timeout", Guarded<SetTimeout>, METH_VARARGS},
    {"prepare", Guarded<Prepare>, METH_VARARGS},
    {"release_memory", Guarded<ReleaseMemory>, METH_VARARGS},
    {"set_profiling", Guarded<SetProfiling>, METH_VARARGS},
    {"steps", Guarded<Steps>, METH_VARARGS},
    {"arena_bytes", Guarded<ArenaBytes>, METH_VARARGS},
    {},
};

}  // namespace tiercel::python
