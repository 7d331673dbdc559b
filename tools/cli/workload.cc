#include "tools/cli/workload.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "convert/arrays/errors.h"
#include "tools/cli/io/readers.h"
#include "tools/cli/io/terminal.h"
#include "tools/cli/model.h"

namespace tiercel::cli {

std::vector<Feed> FeedsFor(const Model& model, const CommonOptions& common) {
  const std::vector<TensorInfo> inputs = DescribeInputs(model, common.inputs);
  const InputFiles files(inputs, common.inputs, common.image);
  if (files.run_count() > 1) {
    throw Misuse("expected one file for an input, found " + std::to_string(files.run_count()));
  }
  return CompleteInputs(inputs, files.Load(0), common.sizes);
}

Workload::Workload(const Model& model, std::vector<Feed> given, const SessionOptions& options)
    : feeds(std::move(given)), session(model, options), inputs(ToTensors(model, feeds)) {
  for (const ValueInfo& output : model.outputs()) {
    // The first run grows the tensor to the output's shape. The rest come back on the host.
    const bool numbers = output.containers.empty() && output.type != TIERCEL_STRING;
    outputs.push_back({output.name, numbers ? model.CreateTensor(output.type, {1}) : Tensor()});
  }
}

void Workload::Run() { RunOnFeeds(session, feeds, inputs, outputs); }

std::vector<StepInfo> Workload::Plan() {
  std::map<std::string, Tensor::Dims> shapes;
  for (const Feed& feed : feeds) shapes[feed.name] = feed.array.shape;
  try {
    session.Prepare(shapes);
  } catch (const Error&) {
    Run();  // If the failure was not for want of values, this repeats it and names the inputs.
  }
  return session.steps();
}

std::vector<std::vector<StepInfo>> Workload::Profile(size_t runs) {
  Progress progress("Timing the steps");
  session.SetProfiling(true);
  std::vector<std::vector<StepInfo>> steps;
  while (steps.size() < runs) {
    progress(steps.size(), runs);
    Run();
    steps.push_back(session.steps());
  }
  session.SetProfiling(false);
  return steps;
}

double Quantile(std::vector<double> values, double fraction) {
  std::ranges::sort(values);
  const double position = fraction * static_cast<double>(values.size() - 1);
  const double below = std::floor(position);
  return std::lerp(values[static_cast<size_t>(below)],
                   values[static_cast<size_t>(std::ceil(position))], position - below);
}

std::vector<StepInfo> MedianSteps(const std::vector<std::vector<StepInfo>>& runs) {
  std::vector<StepInfo> steps = runs.back();
  for (size_t i = 0; i < steps.size(); ++i) {
    std::vector<double> times;
    // With random numbers in it, a model can take another path on each run.
    for (const std::vector<StepInfo>& run : runs) {
      if (run.size() == steps.size()) times.push_back(run[i].milliseconds);
    }
    steps[i].milliseconds = Quantile(times, 0.5);
  }
  return steps;
}

StepReport Report(const StepInfo& step, std::vector<std::string> sources) {
  return {.name = step.name,
          .op = step.op,
          .kernel = step.kernel,
          .device = step.device,
          .type = tiercel_dtype_name(step.type),
          .shape = step.shape,
          .milliseconds = step.milliseconds,
          .first_node = step.first_node,
          .node_count = step.node_count,
          .is_auxiliary = step.is_auxiliary,
          .operations = step.operations,
          .bytes = step.bytes,
          .sources = std::move(sources)};
}

}  // namespace tiercel::cli
