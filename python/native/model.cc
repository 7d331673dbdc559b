// Converting, loading and describing models.
#include "python/native/interop.h"
#include "tiercel/tiercel_convert.hpp"

namespace tiercel::python {
namespace {

Ref ConvertFile(PyObject* arguments) {
  const char *source, *target, *precision;
  int optimize;
  Parse(arguments, "yysp", &source, &target, &precision, &optimize);
  WithoutGil([&] { Convert(source, target, {precision, optimize != 0}); });
  return None();
}

ModelOptions ToModelOptions(PyObject* tuple) {
  const char *device, *precision;
  int threads, verify_weights;
  Py_ssize_t memory_limit;
  Parse(tuple, "ssipn", &device, &precision, &threads, &verify_weights, &memory_limit);
  return {.device = device,
          .precision = precision,
          .threads = threads,
          .verify_weights = verify_weights != 0,
          .host_memory_limit = static_cast<size_t>(memory_limit)};
}

Ref LoadFile(PyObject* arguments) {
  const char* path;
  PyObject* settings;
  int optimize;
  Parse(arguments, "yOp", &path, &settings, &optimize);
  const ModelOptions options = ToModelOptions(settings);
  return Box(WithoutGil([&] { return LoadAny(path, options, optimize != 0); }));
}

// The pointer keeps `bytes` alive, and may be dropped by any thread.
std::shared_ptr<const void> ShareBytes(PyObject* bytes) {
  const auto release = [owner = Py_NewRef(bytes)](const void*) {
    if (!Py_IsInitialized()) return;
    const PyGILState_STATE state = PyGILState_Ensure();
    Py_DECREF(owner);
    PyGILState_Release(state);
  };
  return {PyBytes_AsString(bytes), release};
}

Ref LoadBytes(PyObject* arguments) {
  PyObject *bytes, *settings;
  int optimize;
  Parse(arguments, "SOp", &bytes, &settings, &optimize);
  const ModelOptions options = ToModelOptions(settings);
  const std::shared_ptr<const void> data = ShareBytes(bytes);
  const size_t size = PyBytes_Size(bytes);
  return Box(WithoutGil([&] { return LoadAnyMemory(data, size, options, optimize != 0); }));
}

Ref FromValueInfo(const ValueInfo& value) {
  const Ref shape = value.has_rank ? FromDims(value.shape) : None();
  return Build("OiOO", FromString(value.name).get(), value.type, shape.get(),
               MakeTuple(value.dim_names, FromString).get());
}

Ref DescribeModel(PyObject* arguments) {
  PyObject* capsule;
  Parse(arguments, "O", &capsule);
  const Model& model = Unbox<Model>(capsule);
  return Build("ssOO", model.device().c_str(), model.precision().c_str(),
               MakeTuple(model.inputs(), FromValueInfo).get(),
               MakeTuple(model.outputs(), FromValueInfo).get());
}

}  // namespace

PyMethodDef model_functions[] = {
    {"convert", Guarded<ConvertFile>, METH_VARARGS},
    {"load_file", Guarded<LoadFile>, METH_VARARGS},
    {"load_bytes", Guarded<LoadBytes>, METH_VARARGS},
    {"describe_model", Guarded<DescribeModel>, METH_VARARGS},
    {},
};

}  // namespace tiercel::python
