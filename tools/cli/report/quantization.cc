#include "tools/cli/report/quantization.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "tools/cli/io/terminal.h"
#include "tools/cli/report/json.h"

namespace tiercel::cli {
namespace {

using StepList = std::vector<tiercel_quantized_step>;

// The JSON form has them all.
constexpr size_t kMostListed = 5;

double Loss(const tiercel_quantized_step& step) {
  return std::hypot(step.weight_error, step.input_error);
}

double WeightsIn(const StepList& steps) {
  double count = 0;
  for (const tiercel_quantized_step& step : steps) count += static_cast<double>(step.weight_count);
  return count;
}

void PrintRest(size_t count) {
  if (count > kMostListed) Print("    and %zu more\n", count - kMostListed);
}

void PrintErrors(const QuantizeReport& report) {
  if (report.compared_samples == 0)
    return Print("\nThe outputs' error was not measured: that needs --test-samples.\n");
  Print("\nRelative L2 error against the source model, on %zu samples:\n", report.compared_samples);
  for (const tiercel_quantized_output& output : report.outputs) {
    output.sample_count == 0 ? Print("  %7s", "?") : Print("  %6.2f%%", 100 * output.error);
    Print("  %s", output.name);
    if (const size_t others = report.compared_samples - output.sample_count; others != 0)
      Print(" (its shape differed on %zu)", others);
    Print("\n");
  }
}

void PrintWorst(StepList steps, bool with_inputs) {
  std::ranges::stable_sort(steps, std::greater(), Loss);
  steps.resize(std::min(steps.size(), kMostListed));
  Print("\nThe steps that lose most, which --keep-float can spare:\n  Weights%s\n",
        with_inputs ? "    Input" : "");
  for (const tiercel_quantized_step& step : steps) {
    Print("  %6.2f%%", 100 * step.weight_error);
    if (with_inputs) Print("  %6.2f%%", 100 * step.input_error);
    Print("  %s\n", step.name);
  }
}

}  // namespace

void PrintText(const QuantizeReport& report) {
  std::map<std::string, StepList> by_reason;
  for (const tiercel_quantized_step& step : report.steps) by_reason[step.reason].push_back(step);
  const StepList done = std::move(by_reason.extract("").mapped());
  Print("Wrote %s (%ju bytes) in %.0f ms\n", report.target, report.bytes, report.milliseconds);
  Print("%s: %zu of %zu heavy steps, with %.1f%% of their weights", report.method, done.size(),
        report.steps.size(), 100 * WeightsIn(done) / WeightsIn(report.steps));
  if (report.calibration_samples != 0)
    Print(", calibrated on %zu samples", report.calibration_samples);
  Print("\n");
  if (!report.skipped.empty()) {
    Print("Skipped %zu files that are not .npy, .npz, PNG or JPEG, such as %s\n",
          report.skipped.size(), report.skipped[0]);
  }
  PrintErrors(report);
  PrintWorst(done, report.calibration_samples != 0);
  if (!by_reason.empty()) Print("\nLeft as they were:\n");
  for (const auto& [reason, steps] : by_reason) {
    Print("  Because %s:\n", reason);
    for (size_t i = 0; i < std::min(steps.size(), kMostListed); ++i)
      Print("    %s (%s, %s)\n", steps[i].name, steps[i].op, steps[i].type);
    PrintRest(steps.size());
  }
}

void PrintJson(const QuantizeReport& report) {
  Json outputs = Json::array();
  for (const tiercel_quantized_output& output : report.outputs) {
    outputs.push_back(
        {{"name", output.name}, {"sample_count", output.sample_count}, {"error", output.error}});
  }
  Json steps = Json::array();
  for (const tiercel_quantized_step& step : report.steps) {
    steps.push_back({{"name", step.name},
                     {"op", step.op},
                     {"type", step.type},
                     {"reason", TextOrNull(step.reason)},
                     {"weight_count", step.weight_count},
                     {"weight_error", step.weight_error},
                     {"input_error", step.input_error}});
  }
  WriteJson({{"source", report.source},
             {"target", report.target},
             {"method", report.method},
             {"bytes", report.bytes},
             {"quantize_ms", report.milliseconds},
             {"calibration_samples", report.calibration_samples},
             {"compared_samples", report.compared_samples},
             {"skipped_files", report.skipped},
             {"outputs", outputs},
             {"steps", steps}});
}

}  // namespace tiercel::cli
