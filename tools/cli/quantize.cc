#include <filesystem>
#include <optional>

#include "convert/arrays/errors.h"
#include "convert/samples/sample_files.h"
#include "tiercel/tiercel_quantize.hpp"
#include "tools/cli/commands.h"
#include "tools/cli/io/readers.h"
#include "tools/cli/io/terminal.h"
#include "tools/cli/model.h"
#include "tools/cli/report/quantization.h"
#include "tools/cli/stopwatch.h"

namespace tiercel::cli {
namespace {

std::string ChooseTarget(const CommonOptions& common, const QuantizeArguments& arguments) {
  std::string target = arguments.target;
  const char* ending = arguments.method == "int4" ? ".int4.tier" : ".int8.tier";
  if (target.empty()) target = DefaultTarget(common.model.path, ending);
  // A sample in a folder needs no check: if it were empty or a .tier file, reading it would fail.
  CommonOptions reading = common;
  reading.inputs = arguments.samples;
  reading.inputs.insert(reading.inputs.end(), arguments.test_samples.begin(),
                        arguments.test_samples.end());
  CheckTierTarget(target, reading);
  return target;
}

void FeedAll(const char* title, const SampleFiles& samples, Quantizer& quantizer,
             void (Quantizer::*take)(const NamedTensors&)) {
  Progress progress(title);
  for (size_t i = 0; i < samples.size(); ++i) {
    progress(i, samples.size());
    try {
      (quantizer.*take)(samples.Load(i));
    } catch (const Error& error) {
      throw Failure(samples.Name(i) + ": " + error.what());
    }
  }
}

}  // namespace

void Quantize(const CommonOptions& common, const QuantizeArguments& arguments) {
  const Stopwatch stopwatch;
  const ModelArguments& source = common.model;
  const bool calibrates = arguments.method == "static-int8";
  if (calibrates && arguments.samples.empty()) throw Misuse("static-int8 needs --samples");
  QuantizeReport report = {source.path, ChooseTarget(common, arguments), arguments.method};
  Quantizer quantizer = WhileShowing("Reading", [&] {
    return Quantizer(source.path, {arguments.method, arguments.float_nodes, source.precision,
                                   source.freeze_defaults, arguments.block_size, source.threads,
                                   arguments.max_error, source.allow_newer_opsets});
  });

  std::optional<Model> model;
  const auto find = [&](const std::vector<std::string>& paths) -> std::optional<SampleFiles> {
    if (paths.empty()) return std::nullopt;
    if (!model) model = LoadModel({.path = source.path});
    SampleFiles files(*model, paths, common.image);
    report.skipped.insert(report.skipped.end(), files.skipped().begin(), files.skipped().end());
    return files;
  };
  const std::optional<SampleFiles> samples = find(arguments.samples);
  const std::optional<SampleFiles> test_samples = find(arguments.test_samples);
  if (!model && common.image != PictureOptions{})
    throw Misuse("image options were given, but no samples");

  if (calibrates) FeedAll("Calibrating", *samples, quantizer, &Quantizer::Calibrate);
  if (test_samples || (samples && !calibrates)) {
    FeedAll("Comparing", test_samples ? *test_samples : *samples, quantizer,
            &Quantizer::AddTestSample);
  }
  quantizer.Finish(Progress("Quantizing"));
  quantizer.Write(report.target);
  report.summary = quantizer.summary();
  if (report.summary.test_sample_count != 0) report.outputs = quantizer.outputs();
  report.steps = quantizer.steps();
  report.bytes = std::filesystem::file_size(report.target);
  report.milliseconds = stopwatch.Milliseconds();
  common.json ? PrintJson(report) : PrintText(report);
}

}  // namespace tiercel::cli
