#include <algorithm>
#include <map>

#include "tools/cli/io/terminal.h"
#include "tools/cli/report/reports.h"

namespace tiercel::cli {
namespace {

void PrintSteps(const InputSummary& input) {
  Print("Applied for '{}':", input.name);
  for (const std::string& step : input.steps) {
    Print(" {}{}", step, &step == &input.steps.back() ? '\n' : ',');
  }
}

void PrintValues(const OutputSummary& output) {
  Print("  {}: {} {} [", output.name, output.type.Name(), ShapeText(output.shape));
  const int digits = output.type.IsFloat() ? 6 : 16;
  for (size_t i = 0; i < output.first_values.size(); ++i) {
    Print("{}{:.{}g}", i == 0 ? "" : " ", output.first_values[i], digits);
  }
  if (output.first_values.size() * output.type.bytes < ByteSize(output.type, output.shape)) {
    Print(" ...] min {:g}, max {:g}, mean {:g}\n", output.min, output.max, output.mean);
  } else {
    Print("]\n");
  }
}

void PrintClasses(const OutputSummary& output, bool with_name) {
  for (size_t row = 0; row < output.top.size(); ++row) {
    if (output.top.size() > 1) {
      Print("  {}, row {}:\n", output.name, row);
    } else if (with_name) {
      Print("  {}:\n", output.name);
    }
    for (const RankedClass& ranked : output.top[row]) {
      Print("  {:6.2f}%  ", 100 * ranked.probability);
      if (ranked.label.empty()) {
        Print("class {}\n", ranked.index);
      } else {
        Print("{} (class {})\n", ranked.label, ranked.index);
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
  Print("\n{:>4} {:>9}  {:<10} {:<{}} {:<7} {:<26} {}\n", "Step", "ms", "Operator", "Kernel",
        kernel_width, "Device", "Output", "Node");
  for (size_t i = 0; i < steps.size(); ++i) {
    const StepReport& step = steps[i];
    Print("{:4} {:9.4f}  {:<10} {:<{}} {:<7} {:<26} {}\n", i, step.milliseconds, step.op,
          step.kernel, kernel_width, step.device, step.type + " " + ShapeText(step.shape),
          step.name);
  }
  Print("\n{:>5} {:>9} {:>6}  {}\n", "Steps", "ms", "Share", "Kernel");
  for (const auto& [kernel, sum] : by_kernel) {
    Print("{:5} {:9.4f} {:5.1f}%  {}\n", sum.first, sum.second,
          total > 0 ? 100 * sum.second / total : 0, kernel);
  }
  Print("{:5} {:9.4f} {:>6}  in all, timed step by step\n", steps.size(), total, "");
}

void PrintRepair(const RepairReport& repair) {
  for (const Overflow& overflow : repair.overflows)
    Print("Node '{}' ({}) reaches {:.3g}, and stays in fp32\n", overflow.node, overflow.op,
          overflow.largest);
  Print("{} of {} steps stay in fp32, from {} sample{}\n", repair.fp32_steps, repair.steps,
        repair.samples, repair.samples == 1 ? "" : "s");
}

}  // namespace

void PrintInputs(const std::vector<InputSummary>& inputs) {
  for (const InputSummary& input : inputs) {
    Print("  {}: {} {}, {}\n", input.name, input.type.Name(), ShapeText(input.shape),
          input.file.empty() ? "synthetic" : input.file);
    if (!input.steps.empty()) PrintSteps(input);
  }
}

void PrintText(const ConvertReport& report) {
  if (report.repair) PrintRepair(*report.repair);
  Print("Wrote {} ({} bytes) in {:.0f} ms\n", report.target, report.bytes, report.milliseconds);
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
  if (!files.empty()) Print("{}\n", files);
  for (const OutputSummary& output : report.outputs) {
    if (output.top.empty()) PrintValues(output);
    PrintClasses(output, report.outputs.size() > 1);
  }
}

void PrintText(const TestCasesReport& report) {
  for (const OutputCheck& check : report.checks) {
    Print("Case {}, output '{}': error {:.3g}, tolerance {:.3g}, {}\n", check.test_case,
          check.output, check.error, check.tolerance, check.passed() ? "passed" : "FAILED");
  }
  Print("Ran {} test case{}{}\n", report.cases, report.cases == 1 ? "" : "s",
        report.checks.empty() ? ", with no expected outputs to check" : "");
}

void PrintText(const BenchReport& report) {
  Print("{} on {}, {}", report.model, report.device, report.precision);
  if (report.threads > 0) Print(", threads: {}", report.threads);
  Print("\n");
  PrintInputs(report.inputs);
  Print("Load {:.1f} ms, first run {:.1f} ms, arena {:.2f} MB\n", report.load_ms,
        report.first_run_ms, static_cast<double>(report.arena_bytes) / 1e6);
  Print("Median {:.4g} ms over {} runs (min {:.4g}, mean {:.4g}, p90 {:.4g}, max {:.4g})\n",
        report.median_ms, report.runs, report.min_ms, report.mean_ms, report.p90_ms, report.max_ms);
  if (report.device_median_ms) {
    Print("Median {:.4g} ms between CUDA events\n", *report.device_median_ms);
  }
  if (report.steps) PrintProfile(*report.steps);
}

}  // namespace tiercel::cli
