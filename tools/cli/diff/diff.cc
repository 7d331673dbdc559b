#include <algorithm>
#include <optional>

#include "convert/arrays/errors.h"
#include "tools/cli/commands.h"
#include "tools/cli/diff/culprits.h"
#include "tools/cli/io/readers.h"
#include "tools/cli/io/terminal.h"
#include "tools/cli/model.h"
#include "tools/cli/workload.h"

namespace tiercel::cli {
namespace {

// Each is some times what sound models reach with the coarsest type in their plan.
double UsualTolerance(const std::vector<StepInfo>& steps,
                      const std::vector<std::string>& precisions) {
  const auto uses = [&](tiercel_dtype type) {
    return std::ranges::count(steps, type, &StepInfo::type) > 0;
  };
  const auto asked = [&](const char* precision) {
    return std::ranges::count(precisions, precision) > 0;
  };
  if (asked("bf16") || uses(TIERCEL_BFLOAT16) || uses(TIERCEL_INT8) || uses(TIERCEL_UINT8))
    return 1e-1;
  if (asked("fp16") || asked("tf32") || uses(TIERCEL_FLOAT16)) return 2e-2;
  return 3e-4;
}

ModelOptions OtherSide(const DiffOptions& options, const DiffReport& report, int threads) {
  if (options.other_device.empty() && options.other_precision.empty()) return OnReferenceKernels();
  return {.device = options.other_device.empty() ? report.device : options.other_device,
          .precision = options.other_precision.empty() ? "fp32" : options.other_precision,
          .threads = threads};
}

std::vector<Feed> Begin(const TierFile& file, const CommonOptions& common, DiffReport& report) {
  const Model model = file.Load(ModelOptionsOf(common.model));
  std::vector<Feed> feeds = FeedsFor(model, common);
  report.device = model.device();
  report.precision = model.precision();
  report.inputs = std::vector<InputSummary>(feeds.begin(), feeds.end());
  for (const ValueInfo& output : model.outputs()) report.outputs.push_back({output.name});
  return feeds;
}

}  // namespace

void Diff(const CommonOptions& common, const DiffOptions& options) {
  const ModelArguments& arguments = common.model;
  ConvertOptions converting = ConvertOptionsOf(arguments);
  const TierFile file =
      WhileShowing("Loading", [&] { return TierFile(arguments.path, converting); });
  DiffReport report = {.model = arguments.path};
  const DiffRunner runner(Begin(file, common, report));
  const Outcome outcome = runner.Run(file, ModelOptionsOf(arguments));

  const ModelOptions other = OtherSide(options, report, arguments.threads);
  const bool on_reference = !other.disabled_kernels.empty();
  std::optional<TierFile> imported;
  if (on_reference && file.is_converted() && converting.optimize) {
    converting.optimize = false;
    converting.fp32_nodes.clear();
    imported.emplace(arguments.path, converting);
  }
  report.against = imported       ? "the unoptimized graph on the reference kernels"
                   : on_reference ? "the same graph on the reference kernels"
                                  : other.device + ", " + other.precision;
  Recording recording;
  const Outcome baseline = runner.Record(imported ? *imported : file, other, "Running the baseline",
                                         imported ? nullptr : &recording);
  report.tolerance = options.tolerance > 0
                         ? options.tolerance
                         : UsualTolerance(outcome.steps, {report.precision, other.precision});
  for (size_t i = 0; i < report.outputs.size(); ++i)
    report.outputs[i].error = RelativeError(outcome.outputs[i], baseline.outputs.at(i));

  if (outcome.ErrorAgainst(baseline) > report.tolerance) {
    const Suspect suspect = {runner, arguments, file, outcome, baseline, report.tolerance};
    const bool graph_departs =
        imported && runner.Record(file, other, "Running the optimized graph likewise", &recording)
                            .ErrorAgainst(baseline) > report.tolerance;
    report.departure = graph_departs ? BlameRewrite(suspect, *imported)
                                     : BlameKernel(suspect, recording, report.precision == "fp16");
  }
  common.json ? PrintJson(report) : PrintText(report);
  if (report.departure) throw Finding(report.model + ": the outputs differ");
}

}  // namespace tiercel::cli
