#include <algorithm>
#include <memory>
#include <numeric>
#include <utility>

#include "convert/arrays/outputs.h"
#include "tools/cli/commands.h"
#include "tools/cli/cuda_timer.h"
#include "tools/cli/io/readers.h"
#include "tools/cli/io/terminal.h"
#include "tools/cli/model.h"
#include "tools/cli/stopwatch.h"
#include "tools/cli/workload.h"

namespace tiercel::cli {
namespace {

constexpr size_t kMinRuns = 5;
constexpr size_t kMaxProfiledRuns = 20;
// A small model makes millions of runs, which no viewer could open.
constexpr size_t kMaxTracedRuns = 1000;

// Gives each run's start on `clock`, and its length.
std::vector<TraceSpan> TimeRuns(Workload& work, const BenchOptions& options, const Stopwatch& clock,
                                BenchReport& report) {
  constexpr size_t kWhole = 100;
  Progress progress("Timing");
  std::vector<double> times;
  std::vector<TraceSpan> spans;
  const Stopwatch overall;
  for (size_t shown = kWhole;;) {
    const auto count = static_cast<double>(times.size());
    const double share =
        options.runs > 0
            ? count / options.runs
            : std::min(count / kMinRuns, overall.Milliseconds() / 1000 / options.seconds);
    if (share >= 1) break;
    const auto done = static_cast<size_t>(share * kWhole);
    if (std::exchange(shown, done) != done) progress(done, kWhole);
    const double start = clock.Milliseconds();
    work.session.Run(work.inputs, work.outputs);
    times.push_back(clock.Milliseconds() - start);
    if (spans.size() < kMaxTracedRuns) spans.push_back({"Run", start, times.back()});
  }
  report.runs = times.size();
  report.median_ms = Quantile(times, 0.5);
  report.mean_ms = std::reduce(times.begin(), times.end()) / static_cast<double>(times.size());
  report.min_ms = std::ranges::min(times);
  report.p90_ms = Quantile(times, 0.9);
  report.max_ms = std::ranges::max(times);
  return spans;
}

// Has runs of its own, since recording the events would add to the wall clock's time.
double MedianBetweenEvents(Workload& work, const CudaTimer& events, size_t runs) {
  std::vector<double> times(runs);
  for (double& time : times) {
    events.Start();
    work.session.Enqueue(work.inputs, work.outputs);
    events.Stop();
    work.session.Wait();
    time = events.Milliseconds();
  }
  return Quantile(times, 0.5);
}

std::vector<StepReport> Reports(const std::vector<StepInfo>& steps) {
  std::vector<StepReport> reports;
  for (const StepInfo& step : steps) reports.push_back(Report(step));
  return reports;
}

// A step has only a length, so the steps and their runs lie end to end from `start`.
void AddToTrace(const std::vector<std::vector<StepInfo>>& runs, double start,
                std::vector<TraceSpan>& trace) {
  for (const std::vector<StepInfo>& steps : runs) {
    double length = 0;
    for (const StepInfo& step : steps) length += step.milliseconds;
    trace.push_back({"Profiled run", start, length, Reports(steps)});
    start += length;
  }
}

}  // namespace

void Bench(const CommonOptions& common, const BenchOptions& options) {
  const bool traces = !options.trace_file.empty();
  if (traces) CheckOutputPath(options.trace_file, OutputKind::kTrace, common);
  BenchReport report;
  const Stopwatch clock;
  const Model model = LoadModel(common.model);
  report.load_ms = clock.Milliseconds();
  report.model = common.model.path;
  report.device = model.device();
  report.precision = model.precision();
  report.threads = common.model.threads;

  const auto events =
      report.device.starts_with("cuda") ? std::make_unique<CudaTimer>(report.device) : nullptr;
  Workload work(model, FeedsFor(model, common),
                {.cuda_stream = events ? events->stream() : nullptr});
  report.inputs = std::vector<InputSummary>(work.feeds.begin(), work.feeds.end());
  const double first_run = clock.Milliseconds();
  work.Run();
  report.first_run_ms = clock.Milliseconds() - first_run;
  if (options.tune) work.session.Tune(work.inputs, work.outputs, Progress("Tuning"));
  for (int run = 0; run < options.warm_up_runs; ++run) work.Run();

  std::vector<TraceSpan> trace = TimeRuns(work, options, clock, report);
  trace.insert(trace.begin(),
               {{"Load", 0, report.load_ms}, {"First run", first_run, report.first_run_ms}});
  if (events) report.device_median_ms = MedianBetweenEvents(work, *events, report.runs);
  report.arena_bytes = work.session.arena_bytes();
  if (options.profile || traces) {
    const double start = clock.Milliseconds();
    const auto runs = work.Profile(std::min(report.runs, kMaxProfiledRuns));
    if (options.profile) report.steps = Reports(MedianSteps(runs));
    AddToTrace(runs, start, trace);
  }
  if (traces) WriteOutput(options.trace_file, OutputKind::kTrace, TraceText(report, trace));
  common.json ? PrintJson(report) : PrintText(report);
  if (traces && !common.json) Print("Wrote {}\n", options.trace_file);
}

}  // namespace tiercel::cli
