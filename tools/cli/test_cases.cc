// `tiercel run --test-cases`: the inputs and expected outputs that a MegEngine dump can carry.

#include <algorithm>
#include <cmath>
#include <limits>

#include "convert/arrays/errors.h"
#include "tiercel/tiercel_convert.hpp"
#include "tools/cli/commands.h"
#include "tools/cli/io/readers.h"
#include "tools/cli/model.h"
#include "tools/cli/report/reports.h"

namespace tiercel::cli {
namespace {

// Those whose names begin with `prefix`, without it.
std::vector<NamedArray> Under(const std::vector<NamedArray>& arrays, const std::string& prefix) {
  std::vector<NamedArray> found;
  for (const auto& [name, array] : arrays) {
    if (name.starts_with(prefix)) found.push_back({name.substr(prefix.size()), array});
  }
  return found;
}

const Array& Find(const std::vector<NamedArray>& arrays, const std::string& name) {
  const auto found = std::ranges::find(arrays, name, &NamedArray::name);
  if (found == arrays.end()) throw Failure("expected '" + name + "' in a test case, found none");
  return found->array;
}

// MegEngine's measure: absolute for small values, and relative for large ones.
double LargestError(const Array& found, const Array& expected) {
  constexpr double kWorst = std::numeric_limits<double>::infinity();
  if (found.shape != expected.shape) return kWorst;
  const std::vector<double> a = ToDoubles(found);
  const std::vector<double> b = ToDoubles(expected);
  double largest = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    if (a[i] == b[i]) continue;
    const double error =
        std::abs(a[i] - b[i]) / std::max(std::min(std::abs(a[i]), std::abs(b[i])), 1.0);
    largest = std::isnan(error) ? kWorst : std::max(largest, error);
  }
  return largest;
}

}  // namespace

void RunTestCases(const CommonOptions& common) {
  const std::string& path = common.model.path;
  NamedTensors tensors;
  const Model holder = LoadTestCases(path);
  Session(holder).Run({}, tensors);
  const std::vector<NamedArray> stored = ToArrays(tensors);

  const Model model = LoadModel(common.model);
  Session session(model);
  TestCasesReport report;
  for (;; ++report.cases) {
    const std::vector<NamedArray> test = Under(stored, std::to_string(report.cases) + "/");
    if (test.empty()) break;
    std::vector<Feed> feeds;
    for (const ValueInfo& input : model.inputs()) {
      feeds.push_back({input.name, Find(test, "input/" + input.name), path, {}});
    }
    NamedTensors results;
    RunOnFeeds(session, feeds, ToTensors(model, feeds), results);
    const std::vector<NamedArray> outputs = ToArrays(results);
    for (const auto& [name, expected] : Under(test, "output/")) {
      report.checks.push_back({report.cases, name, LargestError(Find(outputs, name), expected),
                               ToDoubles(Find(test, "tolerance/" + name)).at(0)});
    }
  }
  common.json ? PrintJson(report) : PrintText(report);
  if (!std::ranges::all_of(report.checks, &OutputCheck::passed)) {
    throw Finding(path + ": the outputs differ from those that the file expects");
  }
}

}  // namespace tiercel::cli
