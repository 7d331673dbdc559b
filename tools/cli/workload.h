#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "tiercel/tiercel.hpp"
#include "tools/cli/commands.h"
#include "tools/cli/report/reports.h"

namespace tiercel::cli {

// The inputs of one run: the command line's files, and synthetic values for the rest.
std::vector<Feed> FeedsFor(const Model& model, const CommonOptions& common);

// A session with its inputs and outputs on the model's device.
struct Workload {
  Workload(const Model& model, std::vector<Feed> given, const SessionOptions& options = {});

  void Run();
  // Gives the steps, and runs them only if they depend on the inputs' values.
  std::vector<StepInfo> Plan();
  // The steps of each of `runs` further runs, with their times.
  std::vector<std::vector<StepInfo>> Profile(size_t runs);

  std::vector<Feed> feeds;
  Session session;
  NamedTensors inputs;
  NamedTensors outputs;
};

double Quantile(std::vector<double> values, double fraction);
// The last run's steps, each with its median time.
std::vector<StepInfo> MedianSteps(const std::vector<std::vector<StepInfo>>& runs);
StepReport Report(const StepInfo& step, std::vector<std::string> sources = {});

}  // namespace tiercel::cli
