#include <algorithm>
#include <cstdio>
#include <map>

#include "tools/cli/report/reports.h"

namespace tiercel::cli {
namespace {

void PrintSteps(const InputSummary& input) {
  std::printf("Applied for '%s':", input.name.c_str());
  for (const std::string& step : input.steps) {
    std::printf(" %s%c", step.c_str(), &step == &input.steps.back() ? '\n' : ',');
  }
}

void PrintValues(const OutputSummary& output) {
  std::printf("  %s: %s %s [", output.name.c_str(), output.type.Name().c_str(),
              ShapeText(output.shape).c_str());
  const int digits = output.type.IsFloat() ? 6 : 16;
  for (size_t i = 0; i < output.first_values.size(); ++i) {
    std::printf("%s%.*g", i == 0 ? "" : " ", digits, output.first_values[i]);
  }
  if (output.first_values.size() * output.type.bytes < ByteSize(output.type, output.shape)) {
    std::printf(" ...] min %g, max %g, mean %g\n", output.min, output.max, output.mean);
  } else {
    std::printf("]\n");
  }
}

void PrintClasses(const OutputSummary& output, bool with_name) {
  for (size_t row = 0; row < output.top.size(); ++row) {
    if (output.top.size() > 1) {
      std::printf("  %s, row %zu:\n", output.name.c_str(), row);
    } else if (with_name) {
      std::printf("  %s:\n", output.name.c_str());
    }
    for (const RankedClass& ranked : output.top[row]) {
      std::printf("  %6.2f%%  ", 100 * ranked.probability);
      if (ranked.label.empty()) {
        std::printf("class %zu\n", ranked.index);
      } else {
        std::printf("%s (class %zu)\n", ranked.label.c_str(), ranked.index);
      }
    }
  }
}

void PrintProfile(const std::vector<StepReport>& steps) {
  int kernel_width = 6;
  double total = 0;
  std::map<std::string, std::pair<int, double>> by_kernel;
  for (const StepReport& step : steps) {
    kernel_width = std::max(kernel_width, static_cast<int>(step.kernel.size()));
    total += step.milliseconds;
    auto& [count, milliseconds] = by_kernel[step.op + " " + step.kernel];
    ++count;
    milliseconds += step.milliseconds;
  }
  std::printf("\n%4s %9s  %-10s %-*s %-7s %-26s %s\n", "Step", "ms", "Operator", kernel_width,
              "Kernel", "Device", "Output", "Node");
  for (size_t i = 0; i < steps.size(); ++i) {
    const StepReport& step = steps[i];
    std::printf("%4zu %9.4f  %-10s %-*s %-7s %-26s %s\n", i, step.milliseconds, step.op.c_str(),
                kernel_width, step.kernel.c_str(), step.device.c_str(),
                (step.type + " " + ShapeText(step.shape)).c_str(), step.name.c_str());
  }
  std::printf("\n%5s %9s %6s  %s\n", "Steps", "ms", "Share", "Kernel");
  for (const auto& [kernel, sum] : by_kernel) {
    std::printf("%5d %9.4f %5.1f%%  %s\n", sum.first, sum.second,
                total > 0 ? 100 * sum.second / total : 0, kernel.c_str());
  }
  std::printf("%5zu %9.4f %6s  in all, timed step by step\n", steps.size(), total, "");
}

}  // namespace

void PrintText(const ConvertReport& report) {
  std::printf("Wrote %s (%ju bytes) in %.0f ms\n", report.target.c_str(), report.bytes,
              report.milliseconds);
}

void PrintText(const RunReport& report, const RunReport* previous) {
  std::string files;
  for (size_t i = 0; i < report.inputs.size(); ++i) {
    const InputSummary& input = report.inputs[i];
    if (previous == nullptr || previous->inputs[i].steps != input.steps) {
      if (!input.steps.empty()) PrintSteps(input);
    }
    if (i == 0 || report.inputs[i - 1].file != input.file)
      files += (i == 0 ? "" : ", ") + input.file;
  }
  if (!files.empty()) std::printf("%s\n", files.c_str());
  for (const OutputSummary& output : report.outputs) {
    if (output.top.empty()) PrintValues(output);
    PrintClasses(output, report.outputs.size() > 1);
  }
}

void PrintText(const TestCasesReport& report) {
  for (const OutputCheck& check : report.checks) {
    std::printf("Case %d, output '%s': error %.3g, tolerance %.3g, %s\n", check.test_case,
                check.output.c_str(), check.error, check.tolerance,
                check.passed() ? "passed" : "FAILED");
  }
  std::printf("Ran %d test case%s%s\n", report.cases, report.cases == 1 ? "" : "s",
              report.checks.empty() ? ", with no expected outputs to check" : "");
}

void PrintText(const BenchReport& report) {
  std::printf("%s on %s, %s", report.model.c_str(), report.device.c_str(),
              report.precision.c_str());
  if (report.threads > 0) std::printf(", threads: %d", report.threads);
  std::printf("\n");
  for (const InputSummary& input : report.inputs) {
    std::printf("  %s: %s %s, %s\n", input.name.c_str(), input.type.Name().c_str(),
                ShapeText(input.shape).c_str(),
                input.file.empty() ? "made up" : input.file.c_str());
    if (!input.steps.empty()) PrintSteps(input);
  }
  std::printf("Load %.1f ms, first run %.1f ms, arena %.2f MB\n", report.load_ms,
              report.first_run_ms, static_cast<double>(report.arena_bytes) / 1e6);
  std::printf("Median %.4g ms over %zu runs (min %.4g, mean %.4g, p90 %.4g, max %.4g)\n",
              report.median_ms, report.runs, report.min_ms, report.mean_ms, report.p90_ms,
              report.max_ms);
  if (report.device_median_ms) {
    std::printf("Median %.4g ms between CUDA events\n", *report.device_median_ms);
  }
  if (report.steps) PrintProfile(*report.steps);
}

}  // namespace tiercel::cli
