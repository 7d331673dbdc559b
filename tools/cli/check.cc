#include "convert/arrays/errors.h"
#include "tools/cli/commands.h"
#include "tools/cli/io/readers.h"
#include "tools/cli/io/terminal.h"
#include "tools/cli/model.h"
#include "tools/cli/report/diagnoses.h"
#include "tools/cli/tier_file.h"
#include "tools/cli/workload.h"

namespace tiercel::cli {
namespace {

void CheckPlan(const TierFile& file, const Model& model, const CommonOptions& common,
               CheckReport& report) {
  Workload work(model, FeedsFor(model, common));
  report.inputs = std::vector<InputSummary>(work.feeds.begin(), work.feeds.end());
  const std::vector<StepInfo> steps = work.Plan();
  const format::Outline outline = file.Outline();
  report.step_count = steps.size();
  for (const StepInfo& step : steps) {
    if (step.kernel.starts_with("reference") || step.device != report.device)
      report.slow_steps.push_back(Report(step, SourcesOf(step, outline)));
  }
}

void FindProblems(const CommonOptions& common, CheckReport& report) {
  ConvertOptions converting = ConvertOptionsOf(common.model);
  converting.on_blocker = [&](const tiercel_blocker& found) {
    (found.is_certain != 0 ? report.blockers : report.doubts)
        .push_back({found.node,
                    found.op,
                    found.version,
                    {found.inputs, found.inputs + found.input_count},
                    found.reason});
  };
  const TierFile file(common.model.path, converting);
  ModelOptions loading = ModelOptionsOf(common.model);
  loading.verify_weights = !file.is_converted();
  const Model model = file.Load(loading);
  report.device = model.device();
  report.precision = model.precision();
  report.weights_verified = loading.verify_weights;
  try {
    CheckPlan(file, model, common, report);
  } catch (const RunFailure& failure) {
    // Otherwise the synthetic inputs may be all that is wrong.
    if (failure.code() == TIERCEL_UNSUPPORTED && common.model.custom_operators.empty())
      throw v1::Error(failure.code(), failure.what());
    report.unplanned = failure.what();
  } catch (const NoFileForm& failure) {
    report.unplanned = failure.what();
  }
}

}  // namespace

void Check(const CommonOptions& common, const CheckOptions& options) {
  CheckReport report = {.model = common.model.path, .device = common.model.device};
  try {
    WhileShowing("Checking", [&] { FindProblems(common, report); });
  } catch (const v1::Error& error) {
    if (error.code() != TIERCEL_INVALID_MODEL && error.code() != TIERCEL_UNSUPPORTED) throw;
    if (report.blockers.empty()) report.blockers.push_back({.reason = error.what()});
  }
  common.json ? PrintJson(report) : PrintText(report);
  if (!report.blockers.empty()) throw Finding(report.model + " cannot run");
  if (options.strict && (!report.slow_steps.empty() || !report.unplanned.empty()))
    throw Finding(report.model + " has warnings");
}

}  // namespace tiercel::cli
