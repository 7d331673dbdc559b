// Quantizing, and reading samples for it as the command line does.
#include "convert/arrays/errors.h"
#include "convert/arrays/outputs.h"
#include "convert/samples/sample_files.h"
#include "python/native/bindings.h"
#include "python/native/gil.h"
#include "tiercel/tiercel_quantize.hpp"

namespace tiercel::python {
namespace {

void InitQuantizer(Quantizer* self, const std::string& source, const std::string& method,
                   const std::vector<std::string>& float_nodes, const std::string& precision,
                   bool freeze_defaults, int32_t block_size, int32_t threads, double max_error,
                   bool allow_newer_opsets) {
  new (self) Quantizer(source, {method, float_nodes, precision, freeze_defaults, block_size,
                                threads, max_error, allow_newer_opsets});
}

template <void (Quantizer::*kTake)(const NamedTensors&)>
void Feed(Quantizer& quantizer, const Dict<Tensor>& inputs) {
  const NamedTensors sample = ToNamedTensors(inputs);
  const WithoutGil released;
  (quantizer.*kTake)(sample);
}

void Finish(Quantizer& quantizer, const nb::typed<nb::callable, nb::object(int, int)>& report) {
  const WithoutGil released;
  quantizer.Finish([&](size_t done, size_t total) {
    const WithGil gil;
    CallPython(report, done, total);
  });
}

// Calls a part of the command line without the GIL, and gives its failures their codes.
template <typename Read>
auto Reading(Read read) {
  try {
    const WithoutGil released;
    return read();
  } catch (const io::Failure& failure) {
    throw Error(TIERCEL_IO_ERROR, failure.what());
  } catch (const io::Misuse& misuse) {
    throw Error(TIERCEL_INVALID_ARGUMENT, misuse.what());
  }
}

void CheckTarget(const std::string& source, const std::string& target) {
  Reading([&] { io::CheckOutput(target, io::OutputKind::kTier, source, {}); });
}

void InitPictureOptions(io::PictureOptions* self, const std::string& resize,
                        const std::string& crop, const std::string& filter,
                        const std::string& channel_order, const std::string& layout, double range,
                        const std::vector<double>& mean, const std::vector<double>& deviation) {
  new (self) io::PictureOptions{.resize = resize,
                                .crop = crop,
                                .filter = filter,
                                .channel_order = channel_order,
                                .layout = layout,
                                .range = range,
                                .mean = mean,
                                .deviation = deviation};
}

void InitSampleFiles(io::SampleFiles* self, const Model& model, const std::string& path,
                     const io::PictureOptions& pictures) {
  Reading([&] { new (self) io::SampleFiles(model, {path}, pictures); });
}

Dict<Tensor> LoadSample(const io::SampleFiles& files, size_t index) {
  Dict<Tensor> sample;
  for (const NamedTensor& input : Reading([&] { return files.Load(index); }))
    sample[nb::cast(input.name)] = input.tensor;
  return sample;
}

void BindReport(nb::module_& module) {
  using Step = tiercel_quantized_step;
  nb::class_<Step>(module, "QuantizedStep", "Its strings live as long as the Quantizer.")
      .def_prop_ro("name", [](const Step& step) { return std::string(step.name); })
      .def_ro("op", &Step::op)
      .def_ro("type", &Step::type)
      .def_ro("reason", &Step::reason)
      .def_ro("weight_count", &Step::weight_count)
      .def_ro("weight_error", &Step::weight_error)
      .def_ro("input_error", &Step::input_error)
      .def_ro("output_error", &Step::output_error);

  using Output = tiercel_quantized_output;
  nb::class_<Output>(module, "QuantizedOutput", "Its name lives as long as the Quantizer.")
      .def_prop_ro("name", [](const Output& output) { return std::string(output.name); })
      .def_ro("sample_count", &Output::sample_count)
      .def_ro("error", &Output::error);

  using Summary = tiercel_quantized_summary;
  nb::class_<Summary>(module, "QuantizedSummary")
      .def_ro("max_error", &Summary::max_error)
      .def_ro("first_error", &Summary::first_error)
      .def_ro("calibration_sample_count", &Summary::calibration_sample_count)
      .def_ro("test_sample_count", &Summary::test_sample_count)
      .def_ro("seen_sample_count", &Summary::seen_sample_count);
}

}  // namespace

void BindQuantizer(nb::module_& module) {
  BindReport(module);
  nb::class_<Quantizer>(module, "Quantizer")
      .def("__init__", InitQuantizer, "source"_a, nb::kw_only(), "method"_a, "float_nodes"_a,
           "precision"_a, "freeze_defaults"_a, "block_size"_a, "threads"_a, "max_error"_a,
           "allow_newer_opsets"_a, ReleasesGil())
      .def("calibrate", Feed<&Quantizer::Calibrate>, "sample"_a)
      .def("add_test_sample", Feed<&Quantizer::AddTestSample>, "sample"_a)
      .def("finish", Finish, "report"_a)
      .def("write", &Quantizer::Write, "target"_a, ReleasesGil())
      .def_prop_ro("steps", &Quantizer::steps)
      .def_prop_ro("outputs", &Quantizer::outputs)
      .def_prop_ro("summary", &Quantizer::summary);

  nb::class_<io::PictureOptions>(module, "PictureOptions")
      .def("__init__", InitPictureOptions, nb::kw_only(), "resize"_a, "crop"_a, "filter"_a,
           "channel_order"_a, "layout"_a, "range"_a, "mean"_a, "std"_a);

  nb::class_<io::SampleFiles>(module, "SampleFiles")
      .def("__init__", InitSampleFiles, "model"_a, "path"_a, "pictures"_a)
      .def("__len__", &io::SampleFiles::size)
      .def_prop_ro("skipped", &io::SampleFiles::skipped)
      .def("name", &io::SampleFiles::Name, "index"_a)
      .def("load", LoadSample, "index"_a);

  module.def("check_target", CheckTarget, "source"_a, "target"_a);
}

}  // namespace tiercel::python
