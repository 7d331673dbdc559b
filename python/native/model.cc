// Converting, loading and describing models.
#include "python/native/interop.h"
#include "tiercel/tiercel_convert.hpp"

namespace tiercel::python {
namespace {

Ref ConvertFile(PyObject* arguments) {
  const char *source, *target, *precision;
  int optimize, freeze_defaults, allow_newer_opsets;
  PyObject* custom_operators;
  Parse(arguments, "yysppOp", &source, &target, &precision, &optimize, &freeze_defaults,
        &custom_operators, &allow_newer_opsets);
  ConvertOptions options = {precision, optimize != 0, freeze_defaults != 0,
                            FromTuple(custom_operators, ToString)};
  options.allow_newer_opsets = allow_newer_opsets != 0;
  WithoutGil([&] { Convert(source, target, options); });
  return None();
}

// The function returns None, or the message of its failure.
CustomOperator ToOperator(PyObject* pair) {
  PyObject *name, *function;
  Parse(pair, "OO", &name, &function);
  return {ToString(name), [shared = Share(function)](const OperatorCall& call) {
            const WithGil gil;
            const Ref boxed = Box(call);
            const Ref failure(ParkIfExiting(
                [&] { return PyObject_CallFunctionObjArgs(shared.get(), boxed.get(), nullptr); }));
            if (failure.get() == Py_None) return;
            // What is no Exception, such as KeyboardInterrupt, stays set for the caller to raise.
            if (!failure) throw Error(TIERCEL_CANCELLED, "it was interrupted");
            throw Error(TIERCEL_INVALID_ARGUMENT, ToString(failure.get()));
          }};
}

ModelOptions ToModelOptions(PyObject* tuple) {
  const char *device, *precision;
  int threads, verify_weights, copy_file, map_file;
  Py_ssize_t host_limit, device_limit;
  PyObject* operators;
  Parse(tuple, "ssipnnppO", &device, &precision, &threads, &verify_weights, &host_limit,
        &device_limit, &copy_file, &map_file, &operators);
  return {.device = device,
          .precision = precision,
          .threads = threads,
          .verify_weights = verify_weights != 0,
          .host_memory_limit = static_cast<size_t>(host_limit),
          .device_memory_limit = static_cast<size_t>(device_limit),
          .operators = FromTuple(operators, ToOperator),
          .copy_file = copy_file != 0,
          .map_file = map_file != 0};
}

Ref LoadFile(PyObject* arguments) {
  const char* path;
  PyObject* settings;
  int optimize, allow_newer_opsets;
  Parse(arguments, "yOpp", &path, &settings, &optimize, &allow_newer_opsets);
  const ModelOptions options = ToModelOptions(settings);
  return Box(
      WithoutGil([&] { return LoadAny(path, options, optimize != 0, allow_newer_opsets != 0); }));
}

Ref LoadBytes(PyObject* arguments) {
  PyObject *bytes, *settings;
  int optimize, allow_newer_opsets;
  Parse(arguments, "SOpp", &bytes, &settings, &optimize, &allow_newer_opsets);
  const ModelOptions options = ToModelOptions(settings);
  const std::shared_ptr<const void> data(Share(bytes), PyBytes_AsString(bytes));
  const size_t size = PyBytes_Size(bytes);
  return Box(WithoutGil(
      [&] { return LoadAnyMemory(data, size, options, optimize != 0, allow_newer_opsets != 0); }));
}

Ref FromValueInfo(const ValueInfo& value) {
  const Ref shape = value.has_rank ? FromDims(value.shape) : None();
  const Ref containers = FromDims({value.containers.begin(), value.containers.end()});
  return Build("OiOOOii", FromString(value.name).get(), value.type, shape.get(),
               MakeTuple(value.dim_names, FromString).get(), containers.get(), value.key_type,
               int{value.may_be_left_out});
}

Ref DescribeModel(PyObject* arguments) {
  PyObject* capsule;
  Parse(arguments, "O", &capsule);
  const Model& model = Unbox<Model>(capsule);
  const auto metadata = model.metadata();
  const Ref entries =
      MakeTuple(std::vector(metadata.begin(), metadata.end()), [](const auto& entry) {
        return Build("OO", FromString(entry.first).get(), FromString(entry.second).get());
      });
  return Build("ssOOO", model.device().c_str(), model.precision().c_str(),
               MakeTuple(model.inputs(), FromValueInfo).get(),
               MakeTuple(model.outputs(), FromValueInfo).get(), entries.get());
}

Ref BytesHeld(PyObject* arguments) {
  PyObject* capsule;
  Parse(arguments, "O", &capsule);
  const Model& model = Unbox<Model>(capsule);
  return Build("nn", model.host_bytes(), model.device_bytes());
}

Ref DescribeCall(PyObject* arguments) {
  PyObject* capsule;
  Parse(arguments, "O", &capsule);
  const OperatorCall& call = Unbox<OperatorCall>(capsule);
  std::vector<Tensor> inputs;
  while (inputs.size() < call.input_count()) inputs.push_back(call.input(inputs.size()));
  const Ref attributes = MakeTuple(call.attribute_names(), [&](const std::string& name) {
    return Build("OO", FromString(name).get(), Box(call.attribute(name)).get());
  });
  return Build("OOn", MakeTuple(inputs, Box<Tensor>).get(), attributes.get(), call.output_count());
}

Ref MakeOutput(PyObject* arguments) {
  PyObject *capsule, *shape;
  Py_ssize_t index;
  Parse(arguments, "OnO", &capsule, &index, &shape);
  return Box(Unbox<OperatorCall>(capsule).MakeOutput(index, ToDims(shape)));
}

}  // namespace

PyMethodDef model_functions[] = {
    {"convert", Guarded<ConvertFile>, METH_VARARGS},
    {"load_file", Guarded<LoadFile>, METH_VARARGS},
    {"load_bytes", Guarded<LoadBytes>, METH_VARARGS},
    {"describe_model", Guarded<DescribeModel>, METH_VARARGS},
    {"bytes_held", Guarded<BytesHeld>, METH_VARARGS},
    {"describe_call", Guarded<DescribeCall>, METH_VARARGS},
    {"make_output", Guarded<MakeOutput>, METH_VARARGS},
    {},
};

}  // namespace tiercel::python
