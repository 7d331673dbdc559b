#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <memory>
#include <numeric>
#include <utility>

#include "tools/cli/commands.h"
#include "tools/cli/cuda_timer.h"
#include "tools/cli/io/errors.h"
#include "tools/cli/model.h"
#include "tools/cli/report/reports.h"
#include "tools/cli/stopwatch.h"

namespace tiercel::cli {
namespace {

constexpr size_t kLeastRuns = 5;
constexpr size_t kMostProfiledRuns = 20;

// A session with its inputs and outputs, all on the model's device.
struct Workload {
  Session session;
  NamedTensors inputs;
  NamedTensors outputs;
};

double Quantile(std::vector<double> values, double fraction) {
  std::ranges::sort(values);
  const double position = fraction * static_cast<double>(values.size() - 1);
  const double below = std::floor(position);
  return std::lerp(values[static_cast<size_t>(below)],
                   values[static_cast<size_t>(std::ceil(position))], position - below);
}

void ShowProgress(size_t done, size_t total) {
  constexpr int kWidth = 40;
  if (isatty(STDERR_FILENO) == 0 || total == 0) return;
  const std::string bar(kWidth * done / total, '#');
  std::fprintf(stderr, "\rTuning [%-*s] %zu/%zu%s", kWidth, bar.c_str(), done, total,
               done == total ? "\n" : "");
}

void TimeRuns(Workload& work, const BenchOptions& options, BenchReport& report) {
  std::vector<double> times;
  const Stopwatch overall;
  const auto done = [&] {
    if (options.runs > 0) return std::cmp_greater_equal(times.size(), options.runs);
    return times.size() >= kLeastRuns && overall.Milliseconds() >= 1000 * options.seconds;
  };
  while (!done()) {
    const Stopwatch stopwatch;
    work.session.Run(work.inputs, work.outputs);
    times.push_back(stopwatch.Milliseconds());
  }
  report.runs = times.size();
  report.median_ms = Quantile(times, 0.5);
  report.mean_ms = std::reduce(times.begin(), times.end()) / static_cast<double>(times.size());
  report.min_ms = std::ranges::min(times);
  report.p90_ms = Quantile(times, 0.9);
  report.max_ms = std::ranges::max(times);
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

// Gives each step its median time.
std::vector<StepReport> Profile(Workload& work, size_t runs) {
  work.session.SetProfiling(true);
  std::vector<StepInfo> steps;
  std::vector<std::vector<double>> times;
  for (size_t run = 0; run < runs; ++run) {
    work.session.Run(work.inputs, work.outputs);
    steps = work.session.steps();
    times.resize(steps.size());
    for (size_t i = 0; i < steps.size(); ++i) times[i].push_back(steps[i].milliseconds);
  }
  std::vector<StepReport> reports;
  for (size_t i = 0; i < steps.size(); ++i) {
    const StepInfo& step = steps[i];
    reports.push_back({step.name, step.op, step.kernel, step.device, tiercel_dtype_name(step.type),
                       step.shape, Quantile(times[i], 0.5)});
  }
  return reports;
}

}  // namespace

void Bench(const CommonOptions& common, const BenchOptions& options) {
  BenchReport report;
  const Stopwatch loading;
  const Model model = LoadModel(common.model);
  report.load_ms = loading.Milliseconds();
  report.model = common.model.path;
  report.device = model.device();
  report.precision = model.precision();
  report.threads = common.model.threads;

  const std::vector<TensorInfo> inputs = DescribeInputs(model, common.inputs);
  const InputFiles files(inputs, common.inputs, common.picture);
  if (files.run_count() > 1) {
    throw Misuse("expected one file for an input, found " + std::to_string(files.run_count()));
  }
  const std::vector<Feed> feeds = CompleteInputs(inputs, files.Load(0), options.sizes);
  report.inputs = std::vector<InputSummary>(feeds.begin(), feeds.end());

  const auto events = report.device == "cpu" ? nullptr : std::make_unique<CudaTimer>(report.device);
  Workload work{Session(model, {.cuda_stream = events ? events->stream() : nullptr}),
                ToTensors(model, feeds),
                {}};
  // The first run grows these to the outputs' shapes.
  for (const ValueInfo& output : model.outputs()) {
    work.outputs.push_back({output.name, model.CreateTensor(output.type, {1})});
  }
  const Stopwatch first_run;
  RunOnFeeds(work.session, feeds, work.inputs, work.outputs);
  report.first_run_ms = first_run.Milliseconds();
  if (options.tune) work.session.Tune(work.inputs, work.outputs, ShowProgress);
  for (int run = 0; run < options.warm_up_runs; ++run) work.session.Run(work.inputs, work.outputs);

  TimeRuns(work, options, report);
  if (events) report.device_median_ms = MedianBetweenEvents(work, *events, report.runs);
  report.arena_bytes = work.session.arena_bytes();
  if (options.profile) report.steps = Profile(work, std::min(report.runs, kMostProfiledRuns));
  common.json ? PrintJson(report) : PrintText(report);
}

}  // namespace tiercel::cli
