#include "tools/cli/report/json.h"

#include <cmath>
#include <cstdio>

namespace tiercel::cli {

std::string JsonText(const Json& json, int indent) {
  return json.dump(indent, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

void WriteJson(const Json& json) { std::puts(JsonText(json, 2).c_str()); }

Json TextOrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json ToJson(const InputSummary& input) {
  return {{"name", input.name},
          {"file", TextOrNull(input.file)},
          {"type", input.type.Name()},
          {"shape", input.shape},
          {"applied", input.steps}};
}

Json ToJson(const StepReport& step) {
  Json json = {{"name", step.name},
               {"op", step.op},
               {"kernel", step.kernel},
               {"device", step.device},
               {"type", step.type},
               {"shape", step.shape},
               {"ms", step.milliseconds},
               {"first_node", step.first_node},
               {"node_count", step.node_count},
               {"auxiliary", step.is_auxiliary},
               {"operations", step.operations},
               {"bytes", step.bytes}};
  if (!step.sources.empty()) json["sources"] = step.sources;
  return json;
}

// These are outside an unnamed namespace, so that the ToJson of a list finds them.
static Json ToJson(const Overflow& overflow) {
  return {{"node", overflow.node}, {"op", overflow.op}, {"largest", overflow.largest}};
}

static Json ToJson(const OutputCheck& check) {
  return {{"case", check.test_case},
          {"output", check.output},
          {"error", check.error},
          {"tolerance", check.tolerance},
          {"passed", check.passed()}};
}

static Json ToJson(const RankedClass& ranked) {
  return {{"class", ranked.index},
          {"label", TextOrNull(ranked.label)},
          {"score", ranked.score},
          {"probability", ranked.probability}};
}

static Json ToJson(const OutputSummary& output) {
  Json json = {{"name", output.name},   {"type", output.type.Name()},
               {"shape", output.shape}, {"first_values", output.first_values},
               {"min", output.min},     {"max", output.max},
               {"mean", output.mean}};
  if (!output.top.empty()) {
    json["softmax_applied"] = output.softmax_applied;
    json["top"] = ToJson(output.top);
  }
  return json;
}

static Json ToJson(const RunReport& run) {
  return {{"inputs", ToJson(run.inputs)}, {"outputs", ToJson(run.outputs)}};
}

void PrintJson(const ConvertReport& report) {
  Json json = {{"source", report.source},
               {"target", report.target},
               {"bytes", report.bytes},
               {"convert_ms", report.milliseconds}};
  if (const std::optional<RepairReport>& repair = report.repair) {
    json["repair"] = {{"samples", repair->samples},
                      {"steps", repair->steps},
                      {"fp32_steps", repair->fp32_steps},
                      {"overflows", ToJson(repair->overflows)}};
  }
  WriteJson(json);
}

void PrintJson(const std::vector<RunReport>& runs, const std::vector<std::string>& written_files) {
  WriteJson({{"runs", ToJson(runs)}, {"written", written_files}});
}

void PrintJson(const TestCasesReport& report) {
  WriteJson({{"cases", report.cases}, {"checks", ToJson(report.checks)}});
}

void PrintJson(const BenchReport& report) {
  Json json = {{"model", report.model},
               {"device", report.device},
               {"precision", report.precision},
               {"threads", report.threads > 0 ? Json(report.threads) : Json()},
               {"inputs", ToJson(report.inputs)},
               {"load_ms", report.load_ms},
               {"first_run_ms", report.first_run_ms},
               {"runs", report.runs},
               {"median_ms", report.median_ms},
               {"mean_ms", report.mean_ms},
               {"min_ms", report.min_ms},
               {"p90_ms", report.p90_ms},
               {"max_ms", report.max_ms},
               {"arena_bytes", report.arena_bytes}};
  if (report.device_median_ms) json["device_median_ms"] = *report.device_median_ms;
  if (report.steps) json["steps"] = ToJson(*report.steps);
  WriteJson(json);
}

std::string TraceText(const BenchReport& report, const std::vector<TraceSpan>& spans) {
  Json events = Json::array();
  events.push_back(
      {{"ph", "M"},
       {"pid", 1},
       {"name", "process_name"},
       {"args", {{"name", report.model + " on " + report.device + ", " + report.precision}}}});
  // Whole nanoseconds, so that rounding cannot make neighbours overlap.
  const auto add = [&](const std::string& name, const std::string& kind, double start_ms,
                       double end_ms, Json details) {
    const double start = std::round(start_ms * 1e6);
    events.push_back({{"ph", "X"},
                      {"pid", 1},
                      {"tid", 1},
                      {"name", name},
                      {"cat", kind},
                      {"ts", start / 1e3},
                      {"dur", (std::round(end_ms * 1e6) - start) / 1e3},
                      {"args", std::move(details)}});
  };
  for (const TraceSpan& span : spans) {
    add(span.name, "run", span.start_ms, span.start_ms + span.length_ms, Json::object());
    double elapsed = 0;
    for (const StepReport& step : span.steps) {
      const double start = span.start_ms + elapsed;
      elapsed += step.milliseconds;
      add(step.op + " " + step.name, step.kernel, start, span.start_ms + elapsed,
          {{"kernel", step.kernel},
           {"device", step.device},
           {"output", step.type + " " + ShapeText(step.shape)},
           {"operations", step.operations},
           {"bytes", step.bytes}});
    }
  }
  return JsonText({{"displayTimeUnit", "ns"}, {"traceEvents", std::move(events)}}, -1);
}

}  // namespace tiercel::cli
