#include <algorithm>

#include "tools/cli/io/terminal.h"
#include "tools/cli/report/diagnoses.h"

namespace tiercel::cli {
namespace {

std::string Count(size_t count, const std::string& thing) {
  return std::to_string(count) + " " + thing + (count == 1 ? "" : "s");
}

std::string Join(const std::vector<std::string>& names) {
  std::string text;
  for (const std::string& name : names) text += (&name == names.data() ? "" : ", ") + name;
  return text;
}

void PrintUnplanned(const std::string& reason) {
  Print("No plan could be made. If the inputs are the cause, give files, --shape or --dim.\n  {}\n",
        reason.substr(0, reason.find('\n')));
}

void PrintBlocker(const BlockerReport& blocker) {
  Print("\n");
  if (!blocker.op.empty())
    Print("Node '{}' ({}, version {})\n", blocker.node, blocker.op, blocker.version);
  for (const std::string& input : blocker.inputs) Print("  reads {}\n", input);
  Print("{}{}\n", blocker.op.empty() ? "" : "  ", blocker.reason);
}

void PrintDoubts(const std::vector<BlockerReport>& doubts) {
  constexpr size_t kMaxListed = 10;
  if (doubts.empty()) return;
  Print("\n{} failed on a guess at a blocker's output, and may well be sound:\n",
        Count(doubts.size(), "later node"));
  for (size_t i = 0; i < std::min(doubts.size(), kMaxListed); ++i)
    Print("  '{}' {}: {}\n", doubts[i].node, doubts[i].op, doubts[i].reason);
}

void PrintStep(const Departure& departure) {
  if (!departure.step) return;
  const StepReport& step = *departure.step;
  Print("First step that departs: {}, {} by {} on {}, {} {}", departure.index, step.op, step.kernel,
        step.device, step.type, ShapeText(step.shape));
  if (departure.step_error) Print(", error {:.2g}", *departure.step_error);
  Print("\n  from {}\n", Join(step.sources));
}

void PrintCause(const Departure& departure) {
  switch (departure.cause) {
    case Cause::kRewrite:
      return Print(
          "At fault: the rewrite {}, applied to {}\n  With --disable-rewrite {} the error is "
          "{:.2g}\n",
          departure.culprit, Join(departure.rewritten_nodes), departure.culprit,
          *departure.error_without);
    case Cause::kKernel:
      return Print("At fault: the kernel {}\n  With --disable-kernel {} the error is {:.2g}\n",
                   departure.culprit, departure.culprit, *departure.error_without);
    case Cause::kOverflow:
      return Print(
          "Its values overflow float16. Convert with --precision fp16 --repair SAMPLE...\n");
    case Cause::kRounding:
      return Print(
          "No other kernel does much better, so the step magnifies rounding errors. Under a "
          "lowered\n"
          "precision, try --keep-fp32 for its node and those just before it.\n");
    case Cause::kUnknown:
      return Print(
          "Run one at a time, no step is past the tolerance. Small errors may add up, the model "
          "may\n"
          "draw random numbers, or steps may race on the device.\n");
  }
}

void PrintPorts(const char* title, const std::vector<PortReport>& ports) {
  Print("\n{}\n", title);
  for (const PortReport& port : ports) {
    Print("  {}: {}{}{}\n", port.name, port.type,
          port.dimensions ? " " + DimensionsText(*port.dimensions) : "",
          port.is_optional ? ", may be left out" : "");
  }
}

void PrintWeights(const format::Outline& graph) {
  struct Total {
    size_t tensors = 0;
    size_t elements = 0;
    size_t bytes = 0;
  };
  std::map<std::string, Total> totals;
  for (const format::WeightOutline& weight : graph.weights) {
    Total& total = totals[weight.type];
    ++total.tensors;
    total.elements += ByteSize({ElementType::kUnsigned, 1}, weight.shape);
    total.bytes += weight.bytes;
  }
  Print("\nWeights\n");
  if (totals.empty()) Print("  none\n");
  for (const auto& [type, total] : totals) {
    Print("  {}: {} in {}, {:.3g} MB\n", type, Count(total.elements, "element"),
          Count(total.tensors, "tensor"), static_cast<double>(total.bytes) / 1e6);
  }
}

void PrintPlan(const InspectReport& report) {
  Print("\nPlan: {}, with an arena of {:.3g} MB\n", Count(report.steps.size(), "step"),
        static_cast<double>(report.arena_bytes) / 1e6);
  PrintInputs(report.fed);
  int width = 6;
  for (const StepReport& step : report.steps) width = std::max<int>(width, step.kernel.size());
  Print("\n{:>4} {:>5}  {:<11} {:<{}} {:<7} {:<26} {}\n", "Step", "Node", "Operator", "Kernel",
        width, "Device", "Output", "Source nodes");
  for (size_t i = 0; i < report.steps.size(); ++i) {
    const StepReport& step = report.steps[i];
    const bool has_node = step.node_count != 0;
    const bool kept = has_node && report.graph.nodes[step.first_node].keep_fp32;
    Print("{:4} {:>5}  {:<11} {:<{}} {:<7} {:<26} {}{}\n", i,
          has_node ? std::to_string(step.first_node) : "",
          step.is_auxiliary && step.op == "Map" ? "(copy)" : step.op, step.kernel, width,
          step.device, step.type + " " + ShapeText(step.shape), Join(step.sources),
          kept ? " (stays fp32)" : "");
  }
}

}  // namespace

void PrintText(const CheckReport& report) {
  if (!report.blockers.empty()) {
    Print("{}: {}\n", report.model, Count(report.blockers.size(), "blocker"));
    for (const BlockerReport& blocker : report.blockers) PrintBlocker(blocker);
    return PrintDoubts(report.doubts);
  }
  Print("{}: no blockers on {}, {}{}\n", report.model, report.device, report.precision,
        report.weights_verified ? "; the weights match their checksum" : "");
  PrintInputs(report.inputs);
  if (!report.unplanned.empty()) return PrintUnplanned(report.unplanned);
  for (const StepReport& step : report.slow_steps) {
    Print("Warning: node '{}' ({}, {} {}) runs on a slow reference kernel{}\n", step.name, step.op,
          step.type, ShapeText(step.shape),
          step.device == report.device ? "" : ", on " + step.device + " and not " + report.device);
  }
  Print("{}, {}\n", Count(report.step_count, "step"), Count(report.slow_steps.size(), "warning"));
}

void PrintText(const DiffReport& report) {
  Print("{} on {}, {}, against {}\n", report.model, report.device, report.precision,
        report.against);
  PrintInputs(report.inputs);
  Print("\nRelative L2 error, with a tolerance of {:g}\n", report.tolerance);
  for (const OutputError& output : report.outputs) {
    Print("  {}: {:.2g}{}\n", output.name, output.error,
          output.error > report.tolerance ? ", DIFFERS" : "");
  }
  Print("\n");
  if (!report.departure) return Print("The outputs agree.\n");
  PrintStep(*report.departure);
  PrintCause(*report.departure);
}

void PrintText(const InspectReport& report) {
  Print("{} on {}, {}: {}\n", report.model, report.device, report.precision,
        Count(report.graph.nodes.size(), "node"));
  PrintPorts("Inputs", report.inputs);
  PrintPorts("Outputs", report.outputs);
  if (!report.metadata.empty()) Print("\nMetadata\n");
  constexpr size_t kLongestValue = 200;
  for (const auto& [key, value] : report.metadata)
    Print("  {}: {}{}\n", key, value.substr(0, kLongestValue),
          value.size() > kLongestValue ? "..." : "");
  PrintWeights(report.graph);
  if (report.unplanned.empty()) return PrintPlan(report);
  Print("\n");
  PrintUnplanned(report.unplanned);
}

}  // namespace tiercel::cli
