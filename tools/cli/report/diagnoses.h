// What check, diff and inspect report.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "convert/arrays/tensor_info.h"
#include "serialization/format/outline.h"
#include "tools/cli/io/readers.h"
#include "tools/cli/report/reports.h"

namespace tiercel::cli {

// See tiercel_blocker. One that concerns the whole file has only a reason.
struct BlockerReport {
  std::string node = {};
  std::string op = {};
  int64_t version = 0;
  std::vector<std::string> inputs = {};
  std::string reason;
};

struct CheckReport {
  std::string model;
  std::string device;
  std::string precision = {};  // Empty unless the model loaded.
  std::vector<BlockerReport> blockers = {};
  std::vector<BlockerReport> doubts = {};  // Those that are not certain.
  bool weights_verified = false;
  std::vector<InputSummary> inputs = {};
  size_t step_count = 0;
  std::vector<StepReport> slow_steps = {};
  std::string unplanned = {};  // Why there is no plan, if the model loaded.
};

enum class Cause : uint8_t { kUnknown, kRewrite, kKernel, kOverflow, kRounding };

struct Departure {
  Cause cause = Cause::kUnknown;
  std::string culprit = {};  // The rewrite or the kernel.
  std::vector<std::string> rewritten_nodes = {};
  std::optional<StepReport> step = {};
  size_t index = 0;  // Of the step, in the plan.
  std::optional<double> step_error = {};
  std::optional<double> error_without = {};  // Of the outputs, with the culprit switched off.
};

struct OutputError {
  std::string name;
  double error = 0;
};

struct DiffReport {
  std::string model;
  std::string device = {};
  std::string precision = {};
  std::string against = {};
  std::vector<InputSummary> inputs = {};
  double tolerance = 0;
  std::vector<OutputError> outputs = {};
  std::optional<Departure> departure = {};
};

struct PortReport {
  std::string name;
  std::string type = {};
  std::optional<std::vector<Dimension>> dimensions = {};  // Nothing if the rank is not fixed.
  bool is_optional = false;
};

// Both per second.
struct Roofline {
  double operations = 0;
  double bytes = 0;
};

struct InspectReport {
  std::string model;
  std::string device;
  std::string precision;
  std::vector<PortReport> inputs;
  std::vector<PortReport> outputs;
  std::map<std::string, std::string> metadata;
  format::Outline graph;
  std::vector<InputSummary> fed = {};
  std::vector<StepReport> steps = {};
  std::string unplanned = {};  // Why there are no steps.
  size_t arena_bytes = 0;
  std::vector<std::array<size_t, 4>> blocks = {};  // As in tiercel_arena_block.
  // Only for the page.
  std::optional<Roofline> roofline = {};
  std::optional<format::Outline> imported = {};
};

void PrintText(const CheckReport& report);
void PrintText(const DiffReport& report);
void PrintText(const InspectReport& report);

void PrintJson(const CheckReport& report);
void PrintJson(const DiffReport& report);
void PrintJson(const InspectReport& report);

// A web page that needs no other file.
std::string PageText(const InspectReport& report);

}  // namespace tiercel::cli
