// What each command reports, and its two forms on standard output.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "convert/arrays/array.h"
#include "convert/samples/input_files.h"
#include "tools/cli/io/readers.h"

namespace tiercel::cli {

struct Overflow {
  std::string node;
  std::string op;
  double largest = 0;
};

struct RepairReport {
  size_t samples = 0;
  size_t steps = 0;
  size_t fp32_steps = 0;  // With those that the optimizer keeps so by itself.
  std::vector<Overflow> overflows = {};
};

struct ConvertReport {
  std::string source;
  std::string target;
  uintmax_t bytes = 0;
  double milliseconds = 0;
  std::optional<RepairReport> repair = {};
};

struct InputSummary {
  explicit InputSummary(const Feed& feed)
      : name(feed.name),
        file(feed.file),
        type(feed.array.type),
        shape(feed.array.shape),
        steps(feed.steps) {}

  std::string name;
  std::string file;
  ElementType type;
  Shape shape;
  Steps steps;
};

struct RankedClass {
  size_t index = 0;
  std::string label;  // Empty without a label file.
  double score = 0;   // As the model gave it.
  double probability = 0;
};

struct OutputSummary {
  std::string name;
  ElementType type;
  Shape shape;
  std::vector<double> first_values;
  // NaN if the output is empty or holds a NaN.
  double min = 0;
  double max = 0;
  double mean = 0;
  std::vector<std::vector<RankedClass>> top;  // By row. Empty unless classes were asked for.
  bool softmax_applied = false;
};

struct RunReport {
  std::vector<InputSummary> inputs;
  std::vector<OutputSummary> outputs;
};

struct OutputCheck {
  bool passed() const { return error <= tolerance; }

  int test_case = 0;
  std::string output;
  double error = 0;
  double tolerance = 0;
};

struct TestCasesReport {
  int cases = 0;
  std::vector<OutputCheck> checks;
};

// See tiercel_step_info.
struct StepReport {
  std::string name;
  std::string op;
  std::string kernel;
  std::string device;
  std::string type;
  Shape shape;
  double milliseconds = 0;
  uint32_t first_node = 0;
  uint32_t node_count = 0;
  bool is_auxiliary = false;
  double operations = 0;
  double bytes = 0;
  std::vector<std::string> sources;  // Empty where they were not looked up.
};

struct TraceSpan {
  const char* name;
  double start_ms;
  double length_ms;
  std::vector<StepReport> steps = {};
};

struct BenchReport {
  std::string model;
  std::string device;
  std::string precision;
  int threads = 0;  // Zero for one on each core.
  std::vector<InputSummary> inputs;
  double load_ms = 0;
  double first_run_ms = 0;
  size_t runs = 0;
  double median_ms = 0;
  double mean_ms = 0;
  double min_ms = 0;
  double p90_ms = 0;
  double max_ms = 0;
  std::optional<double> device_median_ms;  // Between CUDA events. The rest are by the wall clock.
  size_t arena_bytes = 0;
  std::optional<std::vector<StepReport>> steps;
};

void PrintInputs(const std::vector<InputSummary>& inputs);
void PrintText(const ConvertReport& report);
// Leaves out what was applied to an image if `previous`, which may be null, says the same.
void PrintText(const RunReport& report, const RunReport* previous);
void PrintText(const TestCasesReport& report);
void PrintText(const BenchReport& report);

void PrintJson(const ConvertReport& report);
void PrintJson(const std::vector<RunReport>& runs, const std::vector<std::string>& written_files);
void PrintJson(const TestCasesReport& report);
void PrintJson(const BenchReport& report);

// In Chrome's trace event format, which Perfetto opens.
std::string TraceText(const BenchReport& report, const std::vector<TraceSpan>& spans);

}  // namespace tiercel::cli
