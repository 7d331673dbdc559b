#include <algorithm>

#include "convert/arrays/errors.h"
#include "convert/arrays/outputs.h"
#include "tools/cli/commands.h"
#include "tools/cli/io/readers.h"
#include "tools/cli/io/terminal.h"
#include "tools/cli/model.h"
#include "tools/cli/report/diagnoses.h"
#include "tools/cli/roofline.h"
#include "tools/cli/stopwatch.h"
#include "tools/cli/tier_file.h"
#include "tools/cli/workload.h"

namespace tiercel::cli {
namespace {

std::vector<PortReport> Describe(const std::vector<ValueInfo>& values) {
  constexpr const char* kKinds[] = {"tensor of ", "sequence of ", "optional ", "map to "};
  std::vector<PortReport> ports;
  for (const ValueInfo& value : values) {
    PortReport port = {.name = value.name, .is_optional = value.may_be_left_out};
    for (const tiercel_kind kind : value.containers) port.type += kKinds[kind];
    port.type += tiercel_dtype_name(value.type);
    if (value.has_rank) port.dimensions.emplace();
    for (size_t axis = 0; axis < value.shape.size(); ++axis)
      port.dimensions->push_back({value.shape[axis], value.dim_names[axis]});
    ports.push_back(std::move(port));
  }
  return ports;
}

// About a second's worth.
std::vector<StepInfo> TimeSteps(Workload& work) {
  work.Run();
  const Stopwatch stopwatch;
  work.Run();
  return MedianSteps(
      work.Profile(static_cast<size_t>(std::clamp(1000 / stopwatch.Milliseconds(), 3.0, 20.0))));
}

void AddPlan(const Model& model, const CommonOptions& common, bool timed, InspectReport& report) {
  Workload work(model, FeedsFor(model, common));
  report.fed = std::vector<InputSummary>(work.feeds.begin(), work.feeds.end());
  const std::vector<StepInfo> steps =
      timed ? TimeSteps(work) : WhileShowing("Planning", [&] { return work.Plan(); });
  for (const StepInfo& step : steps)
    report.steps.push_back(Report(step, SourcesOf(step, report.graph)));
  for (const tiercel_arena_block& block : work.session.arena_blocks()) {
    report.blocks.push_back({block.offset, block.bytes, block.first_step, block.last_step});
    report.arena_bytes = std::max(report.arena_bytes, block.offset + block.bytes);
  }
}

}  // namespace

void Inspect(const CommonOptions& common, const InspectOptions& options) {
  const bool has_page = !options.page_file.empty();
  if (has_page) CheckOutputPath(options.page_file, OutputKind::kPage, common);
  ConvertOptions converting = ConvertOptionsOf(common.model);
  const TierFile file =
      WhileShowing("Loading", [&] { return TierFile(common.model.path, converting); });
  const Model model = file.Load(ModelOptionsOf(common.model));
  InspectReport report = {.model = common.model.path,
                          .device = model.device(),
                          .precision = model.precision(),
                          .inputs = Describe(model.inputs()),
                          .outputs = Describe(model.outputs()),
                          .metadata = model.metadata(),
                          .graph = file.Outline()};
  try {
    AddPlan(model, common, has_page, report);
  } catch (const RunFailure& failure) {
    report.unplanned = failure.what();
  } catch (const NoFileForm& failure) {
    report.unplanned = failure.what();
  }
  if (has_page) {
    if (!report.steps.empty()) report.roofline = MeasureRoofline(common.model, report.precision);
    converting.optimize = false;
    converting.fp32_nodes.clear();
    if (file.is_converted()) report.imported = TierFile(common.model.path, converting).Outline();
    WriteOutput(options.page_file, OutputKind::kPage, PageText(report));
  }
  common.json ? PrintJson(report) : PrintText(report);
  if (has_page && !common.json) Print("\nWrote {}\n", options.page_file);
}

}  // namespace tiercel::cli
