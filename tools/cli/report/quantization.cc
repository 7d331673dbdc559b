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
constexpr size_t kMaxListed = 5;

double Loss(const tiercel_quantized_step& step) {
  return std::hypot(step.weight_error, step.input_error);
}

double WeightsIn(const StepList& steps) {
  double count = 0;
  for (const tiercel_quantized_step& step : steps) count += static_cast<double>(step.weight_count);
  return count;
}

void PrintRest(size_t count) {
  if (count > kMaxListed) Print("    and {} more\n", count - kMaxListed);
}

void PrintErrors(const QuantizeReport& report) {
  if (report.summary.test_sample_count == 0)
    return Print("\nThe outputs' error was not measured: that needs --test-samples.\n");
  Print("\nError against the source model on ");
  report.summary.seen_sample_count != 0
      ? Print("the sample that also calibrated it")
      : Print("{} unseen samples", report.summary.test_sample_count);
  const double budget = report.summary.max_error;
  std::isinf(budget) ? Print(", with no budget:\n") : Print(", within {:g}%:\n", 100 * budget);
  for (const tiercel_quantized_output& output : report.outputs) {
    std::isnan(output.error) ? Print("        -  {} (nothing to compare)", output.name)
                             : Print("  {:6.2f}%  {}", 100 * output.error, output.name);
    if (const size_t others = report.summary.test_sample_count - output.sample_count; others != 0)
      Print(" (its shape differed on {})", others);
    Print("\n");
  }
  if (report.summary.seen_sample_count != 0)
    Print("Other inputs can be further off: give more --samples, or --test-samples.\n");
}

void PrintSpared(StepList steps, const tiercel_quantized_summary& summary) {
  std::ranges::stable_sort(steps, std::greater(), &tiercel_quantized_step::output_error);
  Print("\nThe error was {:.2f}%, over the budget (--max-error), so {} steps stay in float.\n",
        100 * summary.first_error, steps.size());
  Print("Alone, each would cause about:\n");
  for (const tiercel_quantized_step& step : steps)
    Print("  {:6.2f}%  {}\n", 100 * step.output_error, step.name);
}

void PrintWorst(StepList steps, bool with_inputs) {
  std::ranges::stable_sort(steps, std::greater(), Loss);
  steps.resize(std::min(steps.size(), kMaxListed));
  Print("\nThe steps that lose most, which --keep-float can spare:\n  Weights{}\n",
        with_inputs ? "    Input" : "");
  for (const tiercel_quantized_step& step : steps) {
    Print("  {:6.2f}%", 100 * step.weight_error);
    if (with_inputs) Print("  {:6.2f}%", 100 * step.input_error);
    Print("  {}\n", step.name);
  }
}

}  // namespace

void PrintText(const QuantizeReport& report) {
  std::map<std::string, StepList> by_reason;
  StepList spared;
  for (const tiercel_quantized_step& step : report.steps)
    (step.output_error > 0 ? spared : by_reason[step.reason]).push_back(step);
  const StepList done = std::move(by_reason.extract("").mapped());
  Print("Wrote {} ({} bytes) in {:.0f} ms\n", report.target, report.bytes, report.milliseconds);
  Print("{}: {} of {} heavy steps, with {:.1f}% of their weights", report.method, done.size(),
        report.steps.size(), 100 * WeightsIn(done) / WeightsIn(report.steps));
  if (report.summary.calibration_sample_count != 0)
    Print(", calibrated on {} samples", report.summary.calibration_sample_count);
  Print("\n");
  if (!report.skipped.empty()) {
    Print("Skipped {} files that are not .npy, .npz, PNG or JPEG, such as {}\n",
          report.skipped.size(), report.skipped[0]);
  }
  PrintErrors(report);
  if (!spared.empty()) PrintSpared(spared, report.summary);
  PrintWorst(done, report.summary.calibration_sample_count != 0);
  if (!by_reason.empty()) Print("\nLeft as they were:\n");
  for (const auto& [reason, steps] : by_reason) {
    Print("  Because {}:\n", reason);
    for (size_t i = 0; i < std::min(steps.size(), kMaxListed); ++i)
      Print("    {} ({}, {})\n", steps[i].name, steps[i].op, steps[i].type);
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
                     {"input_error", step.input_error},
                     {"output_error", step.output_error}});
  }
  WriteJson({{"source", report.source},
             {"target", report.target},
             {"method", report.method},
             {"bytes", report.bytes},
             {"quantize_ms", report.milliseconds},
             {"calibration_samples", report.summary.calibration_sample_count},
             {"compared_samples", report.summary.test_sample_count},
             {"seen_samples", report.summary.seen_sample_count},
             {"max_error", report.summary.max_error},
             {"first_error", report.summary.first_error},
             {"skipped_files", report.skipped},
             {"outputs", outputs},
             {"steps", steps}});
}

}  // namespace tiercel::cli
