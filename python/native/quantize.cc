// Quantizing, and reading samples for it as the command line does.
#include "convert/arrays/errors.h"
#include "convert/arrays/outputs.h"
#include "convert/samples/sample_files.h"
#include "python/native/interop.h"
#include "tiercel/tiercel_quantize.hpp"

namespace tiercel::python {

template <>
inline constexpr const char* kCapsuleName<Quantizer> = "tiercel.Quantizer";
template <>
inline constexpr const char* kCapsuleName<io::SampleFiles> = "tiercel.SampleFiles";

namespace {

Ref CreateQuantizer(PyObject* arguments) {
  const char *source, *method, *precision;
  PyObject* float_nodes;
  int freeze_defaults, block_size, threads, allow_newer_opsets;
  double max_error;
  Parse(arguments, "ysOspiidp", &source, &method, &float_nodes, &precision, &freeze_defaults,
        &block_size, &threads, &max_error, &allow_newer_opsets);
  const QuantizeOptions options = {method,     FromTuple(float_nodes, ToString),
                                   precision,  freeze_defaults != 0,
                                   block_size, threads,
                                   max_error,  allow_newer_opsets != 0};
  return Box(WithoutGil([&] { return Quantizer(source, options); }));
}

template <void (Quantizer::*kTake)(const NamedTensors&)>
Ref Feed(PyObject* arguments) {
  PyObject *capsule, *pairs;
  Parse(arguments, "OO", &capsule, &pairs);
  Quantizer& quantizer = Unbox<Quantizer>(capsule);
  const NamedTensors sample = FromTuple(pairs, [](PyObject* pair) {
    PyObject *name, *tensor;
    Parse(pair, "OO", &name, &tensor);
    return NamedTensor{ToString(name), Unbox<Tensor>(tensor)};
  });
  WithoutGil([&] { (quantizer.*kTake)(sample); });
  return None();
}

Ref Finish(PyObject* arguments) {
  PyObject *capsule, *report;
  Parse(arguments, "OO", &capsule, &report);
  Quantizer& quantizer = Unbox<Quantizer>(capsule);
  WithoutGil([&] {
    quantizer.Finish([&](size_t done, size_t total) {
      const WithGil gil;
      Own(PyObject_CallFunction(report, "nn", done, total));
    });
  });
  return None();
}

Ref Write(PyObject* arguments) {
  PyObject* capsule;
  const char* target;
  Parse(arguments, "Oy", &capsule, &target);
  Quantizer& quantizer = Unbox<Quantizer>(capsule);
  WithoutGil([&] { quantizer.Write(target); });
  const Ref steps = MakeTuple(quantizer.steps(), [](const tiercel_quantized_step& step) {
    return Build("OsssLddd", FromString(step.name).get(), step.op, step.type, step.reason,
                 static_cast<long long>(step.weight_count), step.weight_error, step.input_error,
                 step.output_error);
  });
  const Ref outputs = MakeTuple(quantizer.outputs(), [](const tiercel_quantized_output& output) {
    return Build("Ond", FromString(output.name).get(), output.sample_count, output.error);
  });
  const tiercel_quantized_summary summary = quantizer.summary();
  return Build("OO(ddnnn)", steps.get(), outputs.get(), summary.max_error, summary.first_error,
               summary.calibration_sample_count, summary.test_sample_count,
               summary.seen_sample_count);
}

template <typename Read>
auto Reading(Read read) {
  try {
    return WithoutGil(read);
  } catch (const io::Failure& failure) {
    throw Error(TIERCEL_IO_ERROR, failure.what());
  } catch (const io::Misuse& misuse) {
    throw Error(TIERCEL_INVALID_ARGUMENT, misuse.what());
  }
}

Ref CheckTarget(PyObject* arguments) {
  const char *source, *target;
  Parse(arguments, "yy", &source, &target);
  Reading([&] { io::CheckOutput(target, io::OutputKind::kTier, source, {}); });
  return None();
}

Ref FindSamples(PyObject* arguments) {
  PyObject *capsule, *mean, *deviation;
  const char *path, *resize, *crop, *filter, *channel_order, *layout;
  double range;
  Parse(arguments, "Oy(sssssdOO)", &capsule, &path, &resize, &crop, &filter, &channel_order,
        &layout, &range, &mean, &deviation);
  const Model& model = Unbox<Model>(capsule);
  const io::PictureOptions picture = {.resize = resize,
                                      .crop = crop,
                                      .filter = filter,
                                      .channel_order = channel_order,
                                      .layout = layout,
                                      .range = range,
                                      .mean = FromTuple(mean, PyFloat_AsDouble),
                                      .deviation = FromTuple(deviation, PyFloat_AsDouble)};
  const auto files = Reading([&] { return io::SampleFiles(model, {path}, picture); });
  return Build("OnO", Box(files).get(), files.size(), MakeTuple(files.skipped(), FromString).get());
}

Ref LoadSample(PyObject* arguments) {
  PyObject* capsule;
  Py_ssize_t index;
  Parse(arguments, "On", &capsule, &index);
  const auto& files = Unbox<io::SampleFiles>(capsule);
  const Ref pairs = MakeTuple(Reading([&] { return files.Load(index); }), [](const auto& input) {
    return Build("OO", FromString(input.name).get(), Box(input.tensor).get());
  });
  return Build("OO", FromString(files.Name(index)).get(), pairs.get());
}

}  // namespace

PyMethodDef quantize_functions[] = {
    {"create_quantizer", Guarded<CreateQuantizer>, METH_VARARGS},
    {"check_target", Guarded<CheckTarget>, METH_VARARGS},
    {"calibrate", Guarded<Feed<&Quantizer::Calibrate>>, METH_VARARGS},
    {"finish_quantizer", Guarded<Finish>, METH_VARARGS},
    {"add_test_sample", Guarded<Feed<&Quantizer::AddTestSample>>, METH_VARARGS},
    {"write_quantized", Guarded<Write>, METH_VARARGS},
    {"find_samples", Guarded<FindSamples>, METH_VARARGS},
    {"load_sample", Guarded<LoadSample>, METH_VARARGS},
    {},
};

}  // namespace tiercel::python
